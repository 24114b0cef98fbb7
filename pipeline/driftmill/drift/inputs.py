"""Sees change in the raw inputs, with no label and no model.

Each field's newest blocks of rows are compared, bin by bin, with all the earlier ones since the last alarm.
Real fields wander, cycle and come in bursts, which a test for independent rows would report without end,
so a field's bar rises with how much its neighbouring blocks usually differ.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from driftmill import limits
from driftmill.cache import drop_stale_kernels
from driftmill.drift.bins import BINS, Bins
from driftmill.rows import Rows
from driftmill.state import Stateful

BLOCK_ROWS = 100
_MOST_ROWS = 400
"""Of a larger chunk, only an even sample is looked at."""
_FIRST_BLOCKS = 5
"""The bins are cut from this many blocks, at the start and after each alarm."""
_WINDOWS = (1, 2, 4, 16)
_RECENT_BLOCKS = _WINDOWS[-1]
_OLDER_ROWS = 10_000
_BAR = 52.0
"""For one field that uses every bin; the bar rises with the logarithm of their number."""
_BAR_A_BIN = 2.5
"""Chance reaches less far in fewer bins: a flag's bar is as hard to pass by chance as a number's."""
_BAR_FOR_UNREST = (12.0, 20.0, 36.0, 100.0)
"""For each window: a wandering field strays further in a longer one."""
_CHANCE_UNREST = 2.0
_CHANCE_FIRST_UNREST = 6.0
_UNREST_BLOCKS = 30
_ROWS = BINS
"""In a tally, the place after the bins holds the number of rows, with a value or without."""


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _gap(a: float, b: float, a_rows: float, b_rows: float) -> float:
    """One bin's part of the G statistic of two samples, by a rational approximation to the logarithms."""
    a_expected = (a + b) * a_rows / (a_rows + b_rows)
    b_expected = a + b - a_expected
    return 3 * (a - a_expected) ** 2 * (1 / (a + 2 * a_expected + 1e-9) + 1 / (b + 2 * b_expected + 1e-9))


@njit(cache=True, nogil=True, error_model="numpy")
def _compare(a: np.ndarray, b: np.ndarray) -> tuple[float, float, int]:
    """The G statistic of two tallies, its part that is due to presence, and the number of bins in use."""
    values, used = 0.0, 0
    a_missing, b_missing = a[_ROWS], b[_ROWS]
    for place in range(BINS):
        if a[place] + b[place] > 0:
            values += _gap(a[place], b[place], a[_ROWS], b[_ROWS])
            a_missing, b_missing, used = a_missing - a[place], b_missing - b[place], used + 1
    if a_missing + b_missing < 0.5:
        return values, 0.0, used
    absent = _gap(a_missing, b_missing, a[_ROWS], b[_ROWS])
    present = _gap(a[_ROWS] - a_missing, b[_ROWS] - b_missing, a[_ROWS], b[_ROWS])
    return values + absent, absent + present, used + 1


@njit(cache=True, nogil=True, error_model="numpy")
def _unrest(a: np.ndarray, b: np.ndarray) -> float:
    """By how much two blocks of one field differ more than independent rows would."""
    statistic, _, used = _compare(a, b)
    return statistic - used + 1


@njit(cache=True, nogil=True, error_model="numpy")
def _first_unrest(recent: np.ndarray) -> np.ndarray:
    """Each field's mean unrest in the first blocks, less the largest step, which may be a real change."""
    found = np.empty(len(recent))
    for field in range(len(recent)):
        total, largest = 0.0, -np.inf
        for block in range(1, _FIRST_BLOCKS):
            step = _unrest(recent[field, block], recent[field, block - 1])
            total, largest = total + step, max(largest, step)
        found[field] = (total - largest) / (_FIRST_BLOCKS - 2)
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _test(
    recent: np.ndarray, blocks: int, older: np.ndarray, unrest: np.ndarray, floor: np.ndarray, out: np.ndarray
) -> float:
    """Fills `out` with each field's statistic as a share of its bar, and the part of that due to presence."""
    bar, highest = _BAR + 2.5 * np.log(len(older)), 0.0
    window, before = np.empty(BINS + 1), np.empty(BINS + 1)
    for field in range(len(older)):
        for place in range(BINS + 1):
            window[place], before[place] = 0.0, older[field, place]
        for age in range(_RECENT_BLOCKS):
            for place in range(BINS + 1):
                before[place] += recent[field, age, place]
        excess = max(unrest[field] - _CHANCE_UNREST, floor[field])
        out[field, 0] = 0.0
        for index, length in enumerate(_WINDOWS):
            # The longest window changes slowly, and is tried every fourth block.
            if blocks < length + _FIRST_BLOCKS or (length == _RECENT_BLOCKS and blocks % 4):
                break
            for age in range(_WINDOWS[index - 1] if index else 0, length):
                for place in range(BINS + 1):
                    count = recent[field, (blocks - 1 - age) % _RECENT_BLOCKS, place]
                    window[place] += count
                    before[place] -= count
            statistic, presence, used = _compare(window, before)
            height = statistic / (bar - _BAR_A_BIN * (BINS - used) + _BAR_FOR_UNREST[index] * excess)
            highest = max(highest, height)
            if height > out[field, 0]:
                out[field, 0], out[field, 1] = height, presence / statistic
    if highest < 1:
        newest, previous = (blocks - 1) % _RECENT_BLOCKS, (blocks - 2) % _RECENT_BLOCKS
        for field in range(len(older)):
            latest = _unrest(recent[field, newest], recent[field, previous])
            unrest[field] += (latest - unrest[field]) / _UNREST_BLOCKS
    return highest


@njit(cache=True, nogil=True, error_model="numpy")
def _push(block: np.ndarray, rows: int, recent: np.ndarray, slot: int, older: np.ndarray) -> None:
    """Moves the open block into the ring, and the block that it displaces into the older rows."""
    for field in range(len(block)):
        block[field, _ROWS] = rows
        fade = 1 - rows / _OLDER_ROWS if older[field, _ROWS] > _OLDER_ROWS else 1.0
        for place in range(BINS + 1):
            older[field, place] = fade * older[field, place] + recent[field, slot, place]
            recent[field, slot, place] = block[field, place]
            block[field, place] = 0


@dataclass(eq=False)
class Shift:
    heights: dict[str, float]
    """Each field that stands out, with its statistic as a share of its bar."""
    is_presence: bool
    """Whether the field that moved most came or went, as opposed to changing its values."""


class InputDriftDetector(Stateful, stored_as="input-drift-detector"):
    def __init__(self) -> None:
        self.known_unrest: dict[str, float] = {}
        """What was known of the fields before the last alarm."""
        self._start_afresh()

    def observe(self, rows: Rows) -> Shift | None:
        if len(rows) > _MOST_ROWS:
            rows = rows[np.arange(_MOST_ROWS) * len(rows) // _MOST_ROWS]
        if not self.blocks:
            self._gather(rows)
            return None
        if not self._add(rows):
            return None
        found = np.empty((len(self.older), 2))
        if _test(self.recent, self.blocks, self.older, self.unrest, self.floor, found) < 1:
            return None
        names, order = self.bins.names, np.argsort(found[:, 0], kind="stable")
        heights = {names[field]: float(found[field, 0]) for field in order if found[field, 0] > 0.6}
        self.known_unrest = dict(zip(names, self.unrest.tolist(), strict=True))
        self._start_afresh()
        return Shift(heights, bool(found[order[-1], 1] > 0.7))

    def _start_afresh(self) -> None:
        self.first_rows: Rows | None = None
        self.bins = Bins()
        self.blocks = self.block_rows = 0
        self.block = np.zeros((0, BINS + 1), np.int16)
        self.recent = np.zeros((0, _RECENT_BLOCKS, BINS + 1), np.int16)
        self.older = np.zeros((0, BINS + 1))
        self.unrest = np.zeros(0)
        self.floor = np.zeros(0)
        """The unrest of the first rows. A clock or counter shows it only there, then leaves its bins."""

    def _gather(self, rows: Rows) -> None:
        rows = rows.copy() if self.first_rows is None else _narrowed(Rows.join([self.first_rows, rows]))
        if len(rows) < _FIRST_BLOCKS * BLOCK_ROWS:
            self.first_rows = rows
            return
        self.first_rows = None
        self._admit(rows)
        if not self.bins.names:
            return
        for block in range(_FIRST_BLOCKS):
            self._add(rows[block * len(rows) // _FIRST_BLOCKS : (block + 1) * len(rows) // _FIRST_BLOCKS])
        self.floor = np.maximum(_first_unrest(self.recent) - _CHANCE_FIRST_UNREST, 0.0)
        self.unrest = np.maximum([self.known_unrest.get(name, 0.0) for name in self.bins.names], self.floor)

    def _admit(self, rows: Rows) -> None:
        self.bins.admit(rows)
        if new := len(self.bins.names) - len(self.older):
            for name in ("block", "recent", "older", "unrest", "floor"):
                held = getattr(self, name)
                setattr(self, name, np.concatenate([held, np.zeros((new, *held.shape[1:]), held.dtype)]))
            # A new field was missing from every earlier row.
            self.recent[:, :, _ROWS] = self.recent[0, :, _ROWS]
            self.older[:, _ROWS] = self.older[0, _ROWS]

    def _add(self, rows: Rows) -> bool:
        """Says whether the rows completed a block."""
        self._admit(rows)
        self.bins.count(rows, self.block)
        self.block_rows += len(rows)
        if self.block_rows < BLOCK_ROWS:
            return False
        _push(self.block, self.block_rows, self.recent, self.blocks % _RECENT_BLOCKS, self.older)
        self.blocks, self.block_rows = self.blocks + 1, 0
        return True


def _narrowed(rows: Rows) -> Rows:
    most = limits.COLUMNS
    return Rows(
        rows.number_names[:most],
        rows.numbers[:, :most],
        rows.category_names[:most],
        rows.categories[:, :most],
    )


drop_stale_kernels(__name__)
