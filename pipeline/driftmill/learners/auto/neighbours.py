"""Nearest neighbours at several depths of memory, from one scan of the window."""

import numpy as np
from numba import njit

from driftmill.learners.auto.window import Window

NEIGHBOURS = 8
HORIZONS = np.array([128, 640, 1 << 30])
"""Each expert votes among this many of the newest rows. A scan moves a whole block at a time."""
_BLOCK = 128
_LANES = 8
_MOST_COLUMNS = 256
_KEPT_RELEVANCE = 0.93
_DOZING_ROWS = 1280
"""How far back the scan goes while the longest horizon has little weight: enough to earn more."""


@njit(cache=True, nogil=True, fastmath=False)
def _measure(query: np.ndarray, block: np.ndarray, out: np.ndarray) -> None:
    """Weighted Manhattan distances to one block. The constant inner loops unroll and vectorise."""
    for place in range(_BLOCK):
        out[place] = 0
    for group in range(len(block) // _LANES):
        first = np.uint64(group * _LANES)
        for place in range(_BLOCK):
            total = out[place]
            for lane in range(_LANES):
                column = first + np.uint64(lane)
                total += abs(query[column] - block[column, place])
            out[place] = total


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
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
    queries = np.zeros((len(x), width), np.float32)
    nearest = np.full((len(x), NEIGHBOURS), np.float32(1e30))
    votes = np.zeros((len(x), NEIGHBOURS), np.int32)
    block = np.zeros((width, _BLOCK), np.float32)
    distances = np.zeros(_BLOCK, np.float32)
    for row in range(len(x)):
        for column in range(len(used)):
            queries[row, column] = x[row, used[column]] * weights[column]
    horizon, oldest = 0, len(classes) - depth
    for end in range(len(classes), oldest, -_BLOCK):
        start = max(end - _BLOCK, oldest)
        for column in range(len(used)):
            source, target, weight = columns[used[column], start:end], block[column], weights[column]
            for place in range(end - start):
                target[place] = source[place] * weight
        for row in range(len(x)):
            _measure(queries[row], block, distances)
            worst, closer = nearest[row, NEIGHBOURS - 1], np.int32(0)
            for place in range(_BLOCK):
                closer |= np.int32(distances[place] < worst)
            if not closer:
                continue
            for back in range(end - start):
                distance = distances[np.uint64(end - start - 1 - back)]
                if distance < worst:
                    rank = NEIGHBOURS - 1
                    while rank and distance < nearest[row, rank - 1]:
                        nearest[row, rank], votes[row, rank] = nearest[row, rank - 1], votes[row, rank - 1]
                        rank -= 1
                    nearest[row, rank], votes[row, rank] = distance, classes[end - 1 - back]
                    worst = nearest[row, NEIGHBOURS - 1]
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
    depth = window.count if is_awake else min(window.count, _DOZING_ROWS)
    _vote(x, window.columns, window.classes, depth, used, relevance[used].astype(np.float32), out)
