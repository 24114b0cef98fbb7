"""Columns as messages: a JSON object for each row, or Arrow blocks of many."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from driftmill import limits
from driftmill.records.arrow_blocks import write_block
from driftmill.records.columns import Columns
from driftmill.records.envelopes import WHOLE_MESSAGE
from driftmill.records.json_shapes import is_plain_key
from driftmill.rows import as_text

_BLOCK_BYTES = 900_000
"""Under Kafka's default limit on a message."""
_ENCODER = msgspec.json.Encoder()


def json_messages(columns: Columns) -> list[bytes]:
    """A missing value is left out."""
    values = map(_values, columns.values())
    return _ENCODER.encode_lines(map(_record_maker(tuple(columns)), *values)).split(b"\n")[:-1]


def placed(messages: list[bytes], path: str | None) -> list[bytes]:
    """Each record where a pipeline with this `fields.record` looks for it."""
    if path in (None, WHOLE_MESSAGE):
        return messages
    key = _ENCODER.encode(path)
    return [b"{%s:%s}" % (key, message) for message in messages]


def _values(column: np.ndarray) -> list[Any]:
    if column.dtype.kind == "f" and not (finite := np.isfinite(column)).all():
        return np.where(finite, column, np.array(None)).tolist()
    return column.tolist()


@functools.lru_cache(maxsize=16)
def _record_maker(names: tuple[str, ...]) -> Callable[..., object]:
    """A struct, which is several times as fast to make as a dict, where the names allow one."""
    if not all(map(is_plain_key, names)):
        return lambda *row: {name: value for name, value in zip(names, row, strict=True) if value is not None}
    rename = {f"f{place}": name for place, name in enumerate(names)}
    fields = [(field, object, None) for field in rename]
    return msgspec.defstruct("Record", fields, rename=rename, omit_defaults=True, gc=False)


def arrow_messages(columns: Columns) -> Iterator[bytes]:
    return _blocks(pa.table({name: _array(column) for name, column in columns.items()}))


def _blocks(table: pa.Table) -> Iterator[bytes]:
    rows = len(table)
    if rows <= min(limits.BLOCK_ROWS, limits.BLOCK_CELLS // table.num_columns):
        block = write_block(table)
        if len(block) <= _BLOCK_BYTES or rows == 1:
            yield block
            return
    yield from _blocks(table[: rows // 2])
    yield from _blocks(table[rows // 2 :])


def _array(column: np.ndarray) -> pa.Array:
    if column.dtype.kind in "iu":
        low, high = int(column.min()), int(column.max())
        return pa.array(column.astype(np.min_scalar_type(high if low >= 0 else min(low, -high - 1))))
    try:
        return pa.array(column)
    except (pa.ArrowException, OverflowError):
        # An Arrow column has one type, so a mixture becomes text.
        return pa.array([None if value is None else as_text(value) for value in column.tolist()])
