"""Nearest neighbours at several depths of memory, from one scan of the window."""

import numpy as np
from numba import njit

from driftmill.cache import drop_stale_kernels
from driftmill.learners.auto.window import Window
from driftmill.learners.bits import lowest_bit

NEIGHBOURS = 8
HORIZONS = np.array([128, 640, 1 << 30])
"""Each expert votes among this many of the newest rows. A scan moves a whole block at a time."""
_BLOCK = 128
_LANES = 8
_WORD = 64
_MOST_COLUMNS = 256
_KEPT_RELEVANCE = 0.93
_DOZING_ROWS = 1280
"""How far back the scan goes while the longest horizon has little weight: enough to earn more."""


@njit(cache=True, nogil=True)
def _measure(pair: np.ndarray, block: np.ndarray, out: np.ndarray) -> None:
    """Manhattan distances from two queries to a block, which is thus read half as often.

    The constant inner loops unroll and vectorise.
    """
    for place in range(2 * _BLOCK):
        out[place] = 0
    for first in range(0, pair.shape[1], _LANES):
        one, other, values = pair[0, first:], pair[1, first:], block[first * _BLOCK :]
        for place in range(_BLOCK):
            to_one = to_other = np.float32(0)
            for lane in range(_LANES):
                to_one += abs(one[lane] - values[lane * _BLOCK + place])
                to_other += abs(other[lane] - values[lane * _BLOCK + place])
            out[place] += to_one
            out[_BLOCK + place] += to_other


@njit(cache=True, nogil=True)
def _aligned_zeros(count: int) -> np.ndarray:
    """Starts on a cache line, so that no vector load straddles two."""
    room = np.zeros(count + 16, np.float32)
    return room[-np.int64(room.ctypes.data) % 64 // 4 :][:count]


@njit(cache=True, nogil=True, error_model="numpy")
def _vote(
    x: np.ndarray,
    columns: np.ndarray,
    classes: np.ndarray,
    depth: int,
    used: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Scans from the newest block back, so each horizon's neighbours are the best so far."""
    width = (len(used) + _LANES - 1) // _LANES * _LANES
    queries = np.zeros((len(x) + 1, width), np.float32)
    nearest = np.full((len(x), NEIGHBOURS), np.float32(1e30))
    votes = np.zeros((len(x), NEIGHBOURS), np.int32)
    block, distances = _aligned_zeros(width * _BLOCK), _aligned_zeros(2 * _BLOCK)
    for row in range(len(x)):
        for column in range(len(used)):
            queries[row, column] = x[row, used[column]] * weights[column]
    horizon, oldest = 0, len(classes) - depth
    for end in range(len(classes), oldest, -_BLOCK):
        start = max(end - _BLOCK, oldest)
        for column in range(len(used)):
            source, target = columns[used[column], start:end], block[column * _BLOCK :]
            for place in range(end - start):
                target[place] = source[place] * weights[column]
        for row in range(len(x)):
            if row % 2 == 0:
                _measure(queries[row : row + 2], block, distances)
            for newest in range(_BLOCK - 1, 0, -_WORD):
                # A bit for each row that is near enough, newest lowest, so that the others cost no branch.
                first, worst, closer = row % 2 * _BLOCK + newest - _WORD + 1, nearest[row, -1], np.uint64(0)
                for place in range(_WORD):
                    is_closer = distances[np.uint64(first + place)] < worst
                    closer |= np.uint64(is_closer) << np.uint64(_WORD - 1 - place)
                while closer:
                    found = newest - lowest_bit(closer)
                    closer &= closer - np.uint64(1)
                    distance, rank = distances[row % 2 * _BLOCK + found], NEIGHBOURS - 1
                    if distance >= nearest[row, rank] or start + found >= end:
                        continue
                    while rank and distance < nearest[row, rank - 1]:
                        nearest[row, rank], votes[row, rank] = nearest[row, rank - 1], votes[row, rank - 1]
                        rank -= 1
                    nearest[row, rank], votes[row, rank] = distance, classes[start + found]
        while horizon < len(HORIZONS) and (start == oldest or len(classes) - start >= HORIZONS[horizon]):
            for row in range(len(x)):
                for rank in range(min(NEIGHBOURS, len(classes))):
                    closeness = (nearest[row, 0] + 1e-4) / (nearest[row, rank] + 1e-4)
                    out[horizon, votes[row, rank], row] += closeness**3
            horizon += 1


def vote(x: np.ndarray, window: Window, relevance: np.ndarray, is_awake: bool, out: np.ndarray) -> None:
    """Votes by horizon, class and row. `relevance` weighs the columns; the least relevant are skipped."""
    order = np.argsort(-relevance, kind="stable")
    enough = np.searchsorted(relevance[order].cumsum(), _KEPT_RELEVANCE) + 1
    used = order[: min(-(-enough // _LANES) * _LANES, _MOST_COLUMNS)]
    # A window that has grown is left to the trees, whose time a row does not grow with it.
    reach = window.count if window.size == window.least_size else window.least_size
    depth = min(window.count, reach if is_awake else _DOZING_ROWS)
    _vote(x, window.columns, window.classes, depth, used, relevance[used].astype(np.float32), out)


drop_stale_kernels(__name__)
