"""Picks rows of one chunk one after another, each pick making the rows near it less attractive."""

import numpy as np
from numba import njit

FAR = np.float32(1e30)


@njit(cache=True, nogil=True)
def doubts(proba: np.ndarray) -> np.ndarray:
    """One less the lead of the likeliest class over the next; never quite 0."""
    found = np.empty(len(proba))
    for row in range(len(proba)):
        first = second = 0.0
        for column in range(proba.shape[1]):
            chance = proba[row, column]
            first, second = max(first, chance), max(second, min(first, chance))
        found[row] = 1 + 1e-6 - first + second
    return found


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def cover(x: np.ndarray, gaps: np.ndarray, picked: np.ndarray) -> None:
    """Lowers each row's gap, a squared distance, to that from the nearest picked row."""
    for pick in picked:
        for row in range(len(x)):
            gap = np.float32(0)
            for column in range(x.shape[1]):
                gap += (x[row, column] - x[pick, column]) ** 2
            gaps[row] = min(gaps[row], gap)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def pick_best(
    x: np.ndarray, gaps: np.ndarray, values: np.ndarray, count: int, least_gap: float, half_gap: float
) -> np.ndarray:
    """Up to `count` rows with gaps over `least_gap`, by value. A gap of `half_gap` halves a row's value."""
    picked = np.empty(count, np.int64)
    for done in range(count):
        best, highest = -1, 0.0
        for row in range(len(x)):
            worth = values[row] * gaps[row] / (gaps[row] + half_gap)
            if worth > highest and gaps[row] > least_gap:
                best, highest = row, worth
        if best < 0:
            return picked[:done]
        picked[done] = best
        cover(x, gaps, picked[done : done + 1])
    return picked


def pick_typical(x: np.ndarray, gaps: np.ndarray, count: int, least_gap: float) -> np.ndarray:
    """Up to `count` rows, each the one that brings all the others closest to a picked row."""
    norms = np.square(x).sum(axis=1)
    distances = np.sqrt(np.maximum(norms[:, None] + norms - 2 * x @ x.T, 0))
    picked: list[int] = []
    while len(picked) < count and (is_open := gaps > least_gap).any():
        gains = np.maximum(np.sqrt(np.minimum(gaps, 4 * norms.max())) - distances, 0).sum(axis=1)
        picked.append(int(np.where(is_open, gains, -1).argmax()))
        cover(x, gaps, np.array(picked[-1:]))
    return np.array(picked, np.int64)
