"""Matches and merges blocks of rows whose fields differ."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from driftmill import limits
from driftmill.records.sentences import are_sentences
from driftmill.rows import Rows, all_ids, all_text_names, field_counts

MAX_VALUES = 64
"""Values of one category field that get a column each; the rest share one."""
_STOCK_SHARE = 0.9
_SCARCE = 500
"""A field in fewer than one of this many rows is not worth a column."""


@lru_cache(maxsize=64)
def positions(names: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray:
    """Where each wanted field is among `names`, or -1. The result is shared: do not change it."""
    position = {name: column for column, name in enumerate(names)}
    return np.array([position.get(name, -1) for name in wanted], np.int64)


def _reading_order(name: str) -> tuple[list[str], str]:
    """Sorts x2 before x10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split("([0-9]+)", name)], name


def common_fields(parts: Sequence[tuple[tuple[str, ...], np.ndarray]]) -> tuple[str, ...]:
    """The fields that enough rows have, up to the limit, in an order that does not depend on the source."""
    rows = sum(len(matrix) for _, matrix in parts)
    least = 1 if rows < 50 else max(2, rows // _SCARCE)
    common = [name for name, count in field_counts(parts).most_common(limits.COLUMNS) if count >= least]
    return tuple(sorted(common, key=_reading_order))


def is_text(rows: Rows, name: str, counts: Counter[str | None]) -> bool:
    """`counts` is of the field's values in these rows."""
    values = [value for value in counts if value is not None]
    return name in rows.text_names or are_sentences(values, len(rows) - counts[None])


def is_free_text(rows: Rows, name: str, counts: Counter[str | None]) -> bool:
    """Whether it is text and no category too, as a few stock messages that fill nearly all rows are."""
    stock = sum(count for value, count in counts.most_common(MAX_VALUES) if count > 1 and value is not None)
    is_category = stock >= _STOCK_SHARE * (len(rows) - counts[None]) and name not in rows.text_names
    return not is_category and is_text(rows, name, counts)


def join_common(parts: Sequence[Rows]) -> Rows:
    """As `Rows.join`, but scarce fields are left out, so ever-new names cannot widen the result."""
    if len({(part.number_names, part.category_names) for part in parts}) == 1:
        return Rows.join(parts)
    return Rows(
        *_stack_common([(part.number_names, part.numbers) for part in parts], np.nan),
        *_stack_common([(part.category_names, part.categories) for part in parts], None),
        all_text_names(parts),
        all_ids(parts),
    )


def _stack_common(
    parts: list[tuple[tuple[str, ...], np.ndarray]], missing: float | None
) -> tuple[tuple[str, ...], np.ndarray]:
    common = common_fields(parts)
    # In the newest part's order where possible, so that the next join finds the fields alike.
    newest = parts[-1][0]
    common = newest if set(newest) == set(common) else common
    return common, np.concatenate([aligned(names, matrix, common, missing) for names, matrix in parts])


def aligned(
    names: tuple[str, ...], matrix: np.ndarray, wanted: tuple[str, ...], missing: object
) -> np.ndarray:
    """The wanted columns of `matrix`, with `missing` for those that it lacks."""
    if names == wanted:
        return matrix
    padded = np.column_stack([matrix, np.full(len(matrix), missing, matrix.dtype)])
    return padded.take(positions(names, wanted), axis=1)
