"""Arrow IPC streams as messages, each a block of rows."""

import struct
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftmill import limits
from driftmill.config import Fields
from driftmill.records.arrow_claims import claims
from driftmill.records.columns import Columns, table_columns
from driftmill.records.rejects import Refused, check_container, check_depth, check_name, check_width

_CONTINUATION = b"\xff\xff\xff\xff"
"""Starts every IPC stream, and no UTF-8 text."""


def is_block(message: bytes | None) -> bool:
    return message is not None and message.startswith(_CONTINUATION)


def write_block(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return sink.getvalue().to_pybytes()


def read_block(message: bytes, fields: Fields) -> tuple[Columns, int]:
    """The block's columns and its number of rows."""
    _within(len(message), limits.BLOCK_BYTES, "bytes")
    try:
        _check_claims(message)
        table = pa.ipc.open_stream(message).read_all()
        _within(table.num_rows, limits.BLOCK_ROWS, "rows")
        # Arrow's reader trusts offsets and indices; a garbled one would be read out of bounds.
        table.validate(full=True)
        return table_columns(_flat_table(table, fields)), table.num_rows
    except (pa.ArrowException, OSError, ValueError, OverflowError, struct.error) as error:
        raise Refused("broken-arrow", error) from None


def _check_claims(message: bytes) -> None:
    all_values = all_bytes = 0
    for parts, (values, size) in enumerate(claims(message), 1):
        _within(parts, limits.BLOCK_PARTS, "record batches and dictionaries")
        all_values, all_bytes = all_values + values, all_bytes + size
        _within(all_values, limits.BLOCK_CELLS, "cells")
        _within(all_bytes, limits.BLOCK_UNPACKED_BYTES, "unpacked bytes")


def _flat_table(table: pa.Table, fields: Fields) -> pa.Table:
    flat, text = {}, 0
    for top, whole in zip(table.column_names, table.columns, strict=True):
        for name, column in _leaves(top, whole, 1, fields):
            flat[name] = column
            check_width(len(flat))
            _within(len(flat) * table.num_rows, limits.BLOCK_CELLS, "cells")
            text += _shared_bytes(column)
            _within(text, limits.BLOCK_UNPACKED_BYTES, "unpacked bytes")
    return pa.table(flat)


def _leaves(
    name: str, column: pa.ChunkedArray, depth: int, fields: Fields
) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Names what structs and lists hold, as a JSON record's objects and arrays are named."""
    check_name(name)
    check_depth(depth)
    kind = column.type
    if isinstance(kind, pa.StructType):
        check_container(name, kind.names, fields)
        for field, inner in zip(kind, column.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", inner, depth + 1, fields)
    elif isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        check_container(name, (), fields)
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        check_width(longest := int(lengths.max(initial=0)))
        items, starts = pc.list_flatten(column), np.cumsum(lengths) - lengths
        for place in range(longest):
            inner = items.take(pa.array(starts + place, mask=lengths <= place))
            yield from _leaves(f"{name}.{place}", inner, depth + 1, fields)
    else:
        yield name, column


def _shared_bytes(column: pa.ChunkedArray) -> int:
    """The size, spelled out, of text that the stream stores once and refers to many times."""
    if isinstance(column.type, pa.DictionaryType):
        if column.type.value_type not in (pa.string(), pa.large_string(), pa.string_view()):
            if not pa.types.is_primitive(column.type.value_type):
                raise Refused("broken-arrow", "a dictionary may hold only text or numbers")
            return 0
        return sum(
            pc.sum(_lengths(part.dictionary).take(part.indices)).as_py() or 0 for part in column.chunks
        )
    if column.type == pa.string_view():
        return sum(pc.sum(_lengths(part)).as_py() or 0 for part in column.chunks)
    return 0


def _lengths(text: pa.Array) -> pa.Array:
    if text.type != pa.string_view():
        return pc.binary_length(text)
    # Arrow has no such function for views. Each takes 16 bytes, of which the first four are its length.
    return pa.array(np.frombuffer(text.buffers()[1] or b"", np.uint32, 4 * len(text), 16 * text.offset)[::4])


def _within(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise Refused("too-large", f"a block of more than {limit} {unit}")
