"""What every reader is given, and what it gives back."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from driftmill.records.columns import Columns
from driftmill.rows import as_text

REJECTS_SHOWN = 20


@dataclass(frozen=True)
class Dialect:
    """The user's word on how a text file is written. What is left None is worked out from the file."""

    encoding: str = "utf-8"
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None


@dataclass
class Rejects:
    count: int = 0
    first: list[tuple[int, str]] = field(default_factory=list)
    """Line number and cause of the earliest few."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """Sound records that give no row, by kind. They are not among the rejects."""

    def add(self, line: int, cause: str) -> None:
        self.count += 1
        self.first = sorted([*self.first, (int(line), cause)])[:REJECTS_SHOWN]


@dataclass
class Block:
    table: pa.Table
    lines: np.ndarray
    """The line on which each row starts, from 1. In Parquet, its row number."""

    def keep(self, mask: np.ndarray) -> "Block":
        return self if mask.all() else Block(self.table.filter(mask), self.lines[mask])


@dataclass
class Reading:
    file_type: str
    blocks: Iterator[Block]
    is_text: bool = False
    """Whether every cell comes as text, its numbers yet to be read."""
    label: str | None = None
    """The label column, where the file itself declares one."""
    nominal: tuple[str, ...] = ()
    """Columns that the file declares to be categories."""
    notes: list[str] = field(default_factory=list)
    """How the file was read, for a person to check."""


def to_table(columns: Columns) -> pa.Table:
    return pa.table({name: _to_array(column) for name, column in columns.items()})


def _to_array(column: np.ndarray) -> pa.Array:
    if column.dtype != object:
        return pa.array(column, mask=~np.isfinite(column))
    values = column.tolist()
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 or kinds == {int, float}:
        # Arrow refuses an integer that it would have to round.
        with contextlib.suppress(OverflowError, pa.ArrowInvalid):
            return pa.array(values)
    # An Arrow column has one type. Text loses nothing, since "250" is read as 250.
    return pa.array([None if value is None else as_text(value) for value in values], pa.string())
