"""A table of fixed size that remembers a few numbers for each key, and the hashes that make its keys."""

import numpy as np
import pyarrow as pa
from numba import njit

Table = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""The keys and their ranks by bucket, each slot's latest time, each slot's values, and the rows folded."""

SLOTS = 1 << 18
WIDTH = 32
SEEN, _LATE, AGE, FREE = range(4)
"""A slot's values: its uses, its latest rows that came late, its seconds of life, then its user's own."""
NO_KEY = 0

_WAYS = 8
_MOST_CREDIT = 16
_LATE_SECONDS = 60.0
_LATE_ROWS = 4
_GOLDEN = -0x61C8864680B583EB
_FNV_PRIME = 0x100000001B3


def new_table(slots: int) -> Table:
    index = np.zeros((slots // _WAYS, 2, _WAYS), np.int64)
    return index, np.zeros(slots), np.zeros((slots, WIDTH), np.float32), np.zeros(1, np.int64)


def hash_names(names: np.ndarray | list[str]) -> np.ndarray:
    """A key for each text, the same in every process, and `NO_KEY` for None."""
    _, ends, data = pa.array(names, pa.large_string()).buffers()
    return _hash_texts(np.frombuffer(ends, np.int64, len(names) + 1), np.frombuffer(data, np.uint8))


@njit(cache=True, nogil=True)
def _hash_texts(ends: np.ndarray, data: np.ndarray) -> np.ndarray:
    keys = np.full(len(ends) - 1, NO_KEY, np.int64)
    for row in range(len(keys)):
        key = _GOLDEN
        for place in range(ends[row], ends[row + 1]):
            key = (key ^ data[place]) * _FNV_PRIME
        if ends[row + 1] > ends[row]:
            keys[row] = combine(key, 0)
    return keys


@njit(cache=True, nogil=True)
def combine(key: int, other: int) -> int:
    mixed = (key * _FNV_PRIME + other + 1) * _GOLDEN
    return ((mixed ^ ((mixed >> 32) & 0xFFFFFFFF)) * _GOLDEN) | 1


@njit(cache=True, nogil=True)
def find(table: Table, key: int) -> int:
    """The key's slot. A new key takes that of the least recently used, with credit for frequent use.

    The credit keeps a flood of keys that come once from pushing out the regulars.
    """
    index, _, values, rows = table
    bucket, way = (key >> 24) & (len(index) - 1), 0
    for other in range(_WAYS):
        if index[bucket, 0, other] == key:
            way = other
            break
        if index[bucket, 1, other] < index[bucket, 1, way]:
            way = other
    slot = bucket * _WAYS + way
    if index[bucket, 0, way] != key:
        index[bucket, 0, way] = key
        for place in range(WIDTH):
            values[slot, place] = 0
    index[bucket, 1, way] = rows[0] + len(values) * min(int(values[slot, SEEN]), _MOST_CREDIT)
    values[slot, SEEN] += 1
    return slot


@njit(cache=True, nogil=True)
def advance(table: Table, slot: int, time: float) -> float:
    """Moves the slot's own clock. Returns the seconds passed: negative for a late row, infinite for a first.

    Several very late rows in a row mean that the clock was set back, or that one time was far too high.
    """
    _, times, values, _ = table
    if values[slot, SEEN] == 1:
        times[slot] = time
        return np.inf
    passed = time - times[slot]
    values[slot, _LATE] = values[slot, _LATE] + 1 if passed < -_LATE_SECONDS else 0
    if passed > 0 or values[slot, _LATE] >= _LATE_ROWS:
        times[slot] = time
        values[slot, AGE] = max(values[slot, AGE] + passed, 0)
    return passed
