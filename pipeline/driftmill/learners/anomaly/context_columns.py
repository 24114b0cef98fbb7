"""Context columns, which are surprises already and would drown among a row's own fields."""

from functools import lru_cache

import numpy as np

from driftmill.model.fields import aligned
from driftmill.rows import SURPRISE, USUAL, Rows

ALERTING_SURPRISE = 12.0
"""A row with a surprise this large is flagged whatever the share, and has no say in the threshold."""
_KIND_UNITS = 1.0


@lru_cache(maxsize=64)
def _sorted_names(names: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    surprises = tuple(name for name in names if name.endswith(SURPRISE))
    stems = [name.removesuffix(SURPRISE) for name in surprises]
    context = {stem + suffix for stem in stems for suffix in ("", USUAL, SURPRISE)}
    return tuple(name for name in names if name not in context), surprises


def own_fields(rows: Rows) -> Rows:
    own, surprises = _sorted_names(rows.number_names)
    if not surprises:
        return rows
    numbers = aligned(rows.number_names, rows.numbers, own, np.nan)
    return Rows(own, numbers, rows.category_names, rows.categories, rows.text_names)


def surprise_names(rows: Rows) -> tuple[str, ...]:
    return _sorted_names(rows.number_names)[1]


def surprises(rows: Rows, names: tuple[str, ...]) -> np.ndarray:
    return np.fmax(aligned(rows.number_names, rows.numbers, names, np.nan), 0)


def with_surprises(oddness: np.ndarray, context: np.ndarray) -> np.ndarray:
    """A soft maximum, to which a surprise of 0 adds nothing. Past the alerting level it grows slowly."""
    with np.errstate(divide="ignore"):
        each = context + np.log(-np.expm1(-context))
    total = np.logaddexp(oddness, np.logaddexp.reduce(each, axis=1))
    return np.minimum(total, ALERTING_SURPRISE) + np.log1p(np.maximum(total - ALERTING_SURPRISE, 0))


def kind_coordinates(context: np.ndarray) -> np.ndarray:
    """Surprises in the units of a field, for telling which rows an answer speaks for."""
    return (_KIND_UNITS * np.log1p(np.minimum(context, 2 * ALERTING_SURPRISE))).astype(np.float32)


def value_and_usual(rows: Rows, row: int, surprise_name: str) -> tuple[str, float, float]:
    field = surprise_name.removesuffix(SURPRISE)
    value, usual = aligned(rows.number_names, rows.numbers[row : row + 1], (field, field + USUAL), np.nan)[0]
    # Context keeps single precision, so further digits are noise.
    return field, float(value), float(f"{usual:.6g}")
