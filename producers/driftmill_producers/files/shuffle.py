"""Reorders a stream of tables through a temporary file, holding 8 bytes a row and one window in memory."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from driftmill import limits
from driftmill.errors import UserError

WINDOW_CELLS = 4 * 1024 * 1024
_CELLS_OUT = 256 * 1024


def shuffled(
    tables: Iterable[pa.Table], seed: int, limit: int | None
) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """The first `limit` rows in the order of `default_rng(seed).permutation(n)`, with their former places."""
    with tempfile.TemporaryFile() as spill:
        names: set[str] = set()
        extents, starts = [], [0]
        for table in tables:
            names.update(table.column_names)
            if len(names) > limits.COLUMNS:
                raise UserError(f"cannot shuffle records with over {limits.COLUMNS} fields between them")
            offset = spill.tell()
            with pa.ipc.new_stream(spill, table.schema) as writer:
                writer.write_table(table)
            extents.append((offset, spill.tell() - offset))
            starts.append(starts[-1] + len(table))
        order = np.random.default_rng(seed).permutation(starts[-1])[:limit]
        width = max(len(names), 1)
        for first in range(0, len(order), WINDOW_CELLS // width):
            places = order[first : first + WINDOW_CELLS // width]
            window = _gather(spill, extents, starts, places)
            for row in range(0, len(window), _CELLS_OUT // width):
                yield window.slice(row, _CELLS_OUT // width), places[row : row + _CELLS_OUT // width]


def _gather(
    spill: IO[bytes], extents: list[tuple[int, int]], starts: list[int], rows: np.ndarray
) -> pa.Table:
    ascending = np.sort(rows)
    parts = []
    cuts = np.searchsorted(ascending, starts[1:-1])
    for (offset, size), start, wanted in zip(extents, starts, np.split(ascending, cuts), strict=False):
        if len(wanted):
            spill.seek(offset)
            parts.append(pa.ipc.open_stream(spill.read(size)).read_all().take(wanted - start))
    return _concatenate(parts).take(np.searchsorted(ascending, rows))


def _concatenate(parts: list[pa.Table]) -> pa.Table:
    """A column whose type differs between blocks becomes floats if all are numbers, else text."""
    kinds: dict[str, set[pa.DataType]] = {}
    for part in parts:
        for field in part.schema:
            kinds.setdefault(field.name, set()).add(field.type)
    common = {
        name: next(iter(types))
        if len(types) == 1
        else (pa.float64() if types == {pa.int64(), pa.float64()} else pa.string())
        for name, types in kinds.items()
    }
    alike = [
        part.cast(pa.schema((name, common[name]) for name in part.column_names), False) for part in parts
    ]
    return pa.concat_tables(alike, promote_options="default")
