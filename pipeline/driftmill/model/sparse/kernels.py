"""Bayesian linear models with one variance a weight, and naive Bayes, over one hashed table.

The table is by slot, lane and `WEIGHT`, `PRECISION` or `COUNT`. A token's hash picks a slot, which has a
lane for each class, so tokens that collide do so in all classes alike and favour none. Classes past the
last lane go on in the next slots. The kernels score each row and then, if given its target, learn it.
"""

import numpy as np
from numba import njit

from driftmill.model.sparse.tokens import Tokens

WEIGHT, PRECISION, COUNT = range(3)
LANES = 8
_CLASS_PRIOR = np.float32(1 / 30)
_NUMBER_PRIOR = np.float32(1 / 4)
"""A weight's precision before any row. For a number, the noise has a precision of 1."""
_COMMON_PRIOR = 30.0
"""How many times that a token in every row adds. Most common tokens say little, as in tf-idf."""
_MOST_PRECISION = np.float32(10)
"""No weight gets so sure that it stops following the stream."""
_LEAST_ERROR = 0.003
_LEAST_CURVATURE = 0.25
"""As a share of the error, so that a confident mistake does not take a huge step."""
_SMOOTHING = np.float32(1)
_BAYES_SCALE = 4.0
"""About undoes the tokens' small values, so that the pool can give naive Bayes its full weight."""


@njit(inline="always")
def _cell(table: np.ndarray, token: np.uint64, kind: int) -> tuple[np.uint64, np.uint64]:
    slot = (token >> np.uint64(32)) + np.uint64(kind) // np.uint64(LANES)
    return slot & np.uint64(len(table) - 1), np.uint64(kind) % np.uint64(LANES)


@njit(inline="always")
def _prior(least: np.float32, count: float, rows: float) -> float:
    return float(least) * (1 + _COMMON_PRIOR * min(count / (rows + 10), 1.0))


@njit(inline="always")
def _step(
    table: np.ndarray, tokens: Tokens, row: int, kind: int, priors: np.ndarray, error: float, curvature: float
) -> None:
    """A Newton step, which each weight shares by its variance."""
    hashes, values, bounds = tokens
    variance = np.float32(0)
    for place in range(bounds[row], bounds[row + 1]):
        variance += values[place] ** 2 / (
            priors[place] + table[(*_cell(table, hashes[place], kind), PRECISION)]
        )
    pull, gain = np.float32(error / (1 + curvature * variance)), np.float32(curvature)
    for place in range(bounds[row], bounds[row + 1]):
        (slot, lane), value = _cell(table, hashes[place], kind), values[place]
        table[slot, lane, WEIGHT] += pull * value / (priors[place] + table[slot, lane, PRECISION])
        table[slot, lane, PRECISION] = min(table[slot, lane, PRECISION] + gain * value**2, _MOST_PRECISION)


@njit(inline="always")
def _add_evidence(
    table: np.ndarray, tokens: Tokens, row: int, shares: np.ndarray, counts: np.ndarray, out: np.ndarray
) -> None:
    """Naive Bayes compares a token's count in a class with what the class's share of all tokens predicts."""
    hashes, values, bounds = tokens
    first, end = bounds[row], bounds[row + 1]
    for place in range(first, end):
        count = np.float32(0)
        for kind in range(len(shares)):
            count += table[(*_cell(table, hashes[place], kind), COUNT)]
        counts[place] = count
    for kind in range(len(shares)):
        linear, bayes, found, expected = np.float32(0), 0.0, 1.0, 1.0
        for place in range(first, end):
            slot, lane = _cell(table, hashes[place], kind)
            linear += values[place] * table[slot, lane, WEIGHT]
            found *= table[slot, lane, COUNT] + _SMOOTHING
            expected *= counts[place] * shares[kind] + _SMOOTHING
            # Tokens of one value share a logarithm, which would otherwise take most of the time.
            if place + 1 == end or values[place + 1] != values[place] or (place - first) % 32 == 31:
                bayes, found, expected = bayes + values[place] * np.log(found / expected), 1.0, 1.0
        out[row, kind, 0], out[row, kind, 1] = linear, _BAYES_SCALE * bayes


@njit(cache=True, nogil=True, error_model="numpy")
def score_classes(
    table: np.ndarray, totals: np.ndarray, tokens: Tokens, y: np.ndarray, out: np.ndarray
) -> None:
    """Writes log-odds by row, class and model: linear, naive Bayes, and the classes' shares alone.

    `totals` holds each class's rows and tokens. `y` is empty where nothing is to be learned.
    """
    hashes, _, bounds = tokens
    classes = len(totals)
    shares, odds = np.zeros(classes, np.float32), np.zeros(classes)
    counts, priors = np.empty(bounds[-1], np.float32), np.empty(bounds[-1], np.float32)
    for row in range(len(out)):
        total = 1.0
        for kind in range(classes):
            total += totals[kind, 1]
        for kind in range(classes):
            shares[kind], out[row, kind, 2] = totals[kind, 1] / total, np.log(totals[kind, 0] + 0.5)
        _add_evidence(table, tokens, row, shares, counts, out)
        if not len(y):
            continue
        rows = 0.0
        for kind in range(classes):
            rows += totals[kind, 0]
        for place in range(bounds[row], bounds[row + 1]):
            priors[place] = _prior(_CLASS_PRIOR, counts[place], rows)
        top, total = -1e30, 0.0
        for kind in range(classes):
            top = max(top, out[row, kind, 0])
        for kind in range(classes):
            odds[kind] = np.exp(out[row, kind, 0] - top)
            total += odds[kind]
        for kind in range(classes):
            proba = odds[kind] / total
            error = (kind == y[row]) - proba
            if abs(error) > _LEAST_ERROR:
                curvature = max(proba * (1 - proba), _LEAST_CURVATURE * abs(error))
                _step(table, tokens, row, kind, priors, error, curvature)
        for place in range(bounds[row], bounds[row + 1]):
            table[(*_cell(table, hashes[place], y[row]), COUNT)] += 1
        totals[y[row], 0] += 1
        totals[y[row], 1] += bounds[row + 1] - bounds[row]


@njit(cache=True, nogil=True, error_model="numpy")
def score_numbers(table: np.ndarray, tokens: Tokens, y: np.ndarray, out: np.ndarray) -> None:
    """Writes each row's estimate of a number near zero mean and unit scale. `y` may be empty."""
    hashes, values, bounds = tokens
    priors = np.empty(bounds[-1], np.float32)
    for row in range(len(out)):
        for place in range(bounds[row], bounds[row + 1]):
            out[row] += values[place] * table[(*_cell(table, hashes[place], 0), WEIGHT)]
        if len(y):
            # The bias is in every row.
            rows = table[(*_cell(table, hashes[bounds[row + 1] - 1], 0), COUNT)]
            for place in range(bounds[row], bounds[row + 1]):
                slot, lane = _cell(table, hashes[place], 0)
                priors[place] = _prior(_NUMBER_PRIOR, table[slot, lane, COUNT], rows)
                table[slot, lane, COUNT] += 1
            _step(table, tokens, row, 0, priors, y[row] - out[row], 1.0)
