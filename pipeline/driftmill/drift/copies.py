"""Keeps rows that are repeated back to back from counting as so much evidence of a change."""

import zlib
from collections import Counter

import numpy as np

from driftmill.repeats import is_fresh
from driftmill.rows import Rows, Selection
from driftmill.state import Stateful

_FLOOD = 200
"""Copies past this many count again: a stuck sensor or a flood is a change."""
_RUNS_KEPT, _RUNS_A_STEP = 64, 16
_COMMON_SHARE, _COMMON_RUNS = 0.25, 6
"""A row that starts so many of the runs follows itself by chance, and its copies say how common it is."""
_STEPS_KEPT = 128


class CopyFilter(Stateful, stored_as="copy-filter"):
    def __init__(self) -> None:
        self.last: tuple[bytes, list[str | None], float] | None = None
        self.copies = 0
        """Of the last row, so far."""
        self.runs: list[int] = []
        """Checksums of the rows that began some of the latest runs, taken only where there were copies."""
        self.steps: list[tuple[int, int]] = []
        """How many rows counted, and how many there were, in each of the latest calls."""

    def counted(self, rows: Rows, targets: np.ndarray | None = None) -> Selection:
        """Which rows count. Under another label, a row is no copy."""
        fresh = is_fresh(rows, targets)
        fresh[0] = _identity(rows, targets, 0) != self.last
        self.last = _identity(rows, targets, -1)
        if fresh.all():
            self.copies = 0
            self._note(len(fresh), len(fresh))
            return slice(None)
        starts, run = np.flatnonzero(fresh), np.cumsum(fresh)
        # Run 0 is the one that was under way.
        copies = np.arange(len(fresh)) - np.concatenate([[-1 - self.copies], starts])[run]
        self.copies = int(copies[-1])
        self.runs += [_checksum(rows, row) for row in starts[-_RUNS_A_STEP:].tolist()]
        del self.runs[:-_RUNS_KEPT]
        counted = fresh | (copies > _FLOOD)
        least = max(_COMMON_RUNS, _COMMON_SHARE * len(self.runs))
        if common := {checksum for checksum, runs in Counter(self.runs).items() if runs >= least}:
            counted |= np.array([_checksum(rows, row) in common for row in (0, *starts.tolist())])[run]
        self._note(int(counted.sum()), len(fresh))
        return counted

    def rows_behind(self, count: int) -> int:
        """How many of the newest rows, with their copies, the newest `count` that counted stand for."""
        counted = rows = 0
        for step_counted, step_rows in reversed(self.steps):
            if counted >= count:
                break
            counted, rows = counted + step_counted, rows + step_rows
        return round(count * rows / counted) if counted else count

    def _note(self, counted: int, rows: int) -> None:
        self.steps.append((counted, rows))
        del self.steps[:-_STEPS_KEPT]


def _identity(rows: Rows, targets: np.ndarray | None, row: int) -> tuple[bytes, list[str | None], float]:
    return (
        rows.numbers[row].tobytes(),
        rows.categories[row].tolist(),
        0.0 if targets is None else float(targets[row]),
    )


def _checksum(rows: Rows, row: int) -> int:
    return zlib.crc32(ascii(rows.categories[row].tolist()).encode(), zlib.crc32(rows.numbers[row].tobytes()))
