"""Bayesian linear models with one variance a weight, and naive Bayes, over one hashed table.

A token's hash picks a slot of the table, which has a lane for each class, so tokens that collide do so in
all classes alike and favour none. Classes past the last lane go on in the next slots. A lane holds a weight,
the precision that it has gained, and a count. The kernels score each row and then, given a target, learn it.
"""

import numpy as np
from numba import njit

from driftmill.model.sparse.tokens import Tokens

_PRECISION, _COUNT = np.uint64(1), np.uint64(2)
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
def _cell(slots: int, lanes: int, token: np.uint64, kind: int) -> np.uint64:
    """The place of a weight in the flattened table. Unsigned, which spares a test for a negative index."""
    slot = ((token >> np.uint64(32)) + np.uint64(kind // LANES)) & np.uint64(slots - 1)
    return (slot * np.uint64(lanes) + np.uint64(kind % LANES)) * np.uint64(3)


@njit(inline="always")
def _prior(least: np.float32, count: float, rows: float) -> float:
    return float(least) * (1 + min(count * (_COMMON_PRIOR / (rows + 10)), _COMMON_PRIOR))


@njit(cache=True, nogil=True, error_model="numpy")
def _step(
    table: np.ndarray,
    hashes: np.ndarray,
    values: np.ndarray,
    kind: int,
    priors: np.ndarray,
    error: float,
    curvature: float,
) -> None:
    """A Newton step for one row, which each weight shares by its variance."""
    (slots, lanes, _), cells, variance = table.shape, table.reshape(-1), np.float32(0)
    for place in range(len(hashes)):
        cell = _cell(slots, lanes, hashes[place], kind)
        variance += values[place] * values[place] / (priors[place] + cells[cell + _PRECISION])
    pull, gain = np.float32(error / (1 + curvature * variance)), np.float32(curvature)
    for place in range(len(hashes)):
        cell, value = _cell(slots, lanes, hashes[place], kind), values[place]
        precision = cells[cell + _PRECISION]
        cells[cell] += pull * value / (priors[place] + precision)
        cells[cell + _PRECISION] = min(precision + gain * value * value, _MOST_PRECISION)


@njit(cache=True, nogil=True, error_model="numpy")
def _score_row(
    table: np.ndarray,
    hashes: np.ndarray,
    values: np.ndarray,
    totals: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Naive Bayes compares a token's count in a class with what the class's share of all tokens predicts."""
    (slots, lanes, _), cells, total = table.shape, table.reshape(-1), 1.0
    for place in range(len(hashes)):
        counts[place] = 0
    for kind in range(len(totals)):
        total += totals[kind, 1]
        for place in range(len(hashes)):
            counts[place] += cells[_cell(slots, lanes, hashes[place], kind) + _COUNT]
    for kind in range(len(totals)):
        share, linear, bayes, found, expected = (
            np.float32(totals[kind, 1] / total),
            np.float32(0),
            0.0,
            1.0,
            1.0,
        )
        shared = values[0]
        for place in range(len(hashes)):
            # Tokens of one value share a logarithm, which would otherwise take most of the time.
            if values[place] != shared or place % 32 == 31:
                bayes, found, expected = bayes + shared * np.log(found / expected), 1.0, 1.0
                shared = values[place]
            cell = _cell(slots, lanes, hashes[place], kind)
            linear += shared * cells[cell]
            found *= cells[cell + _COUNT] + _SMOOTHING
            expected *= counts[place] * share + _SMOOTHING
        out[kind, 0], out[kind, 1] = linear, _BAYES_SCALE * (bayes + shared * np.log(found / expected))
        out[kind, 2] = np.log(totals[kind, 0] + 0.5)


@njit(cache=True, nogil=True, error_model="numpy")
def score_classes(
    table: np.ndarray, totals: np.ndarray, tokens: Tokens, y: np.ndarray, out: np.ndarray
) -> None:
    """Writes log-odds by row, class and model: linear, naive Bayes, and the classes' shares alone.

    `totals` holds each class's rows and tokens. `y` is empty where nothing is to be learned.
    """
    (slots, lanes, _), cells, bounds = table.shape, table.reshape(-1), tokens.bounds
    odds = np.zeros(len(totals))
    counts, priors = np.empty(bounds[-1], np.float32), np.empty(bounds[-1], np.float32)
    for row in range(len(out)):
        hashes, values = (
            tokens.hashes[bounds[row] : bounds[row + 1]],
            tokens.values[bounds[row] : bounds[row + 1]],
        )
        _score_row(table, hashes, values, totals, counts, out[row])
        if not len(y):
            continue
        rows, top, total = 0.0, -1e30, 0.0
        for kind in range(len(totals)):
            rows, top = rows + totals[kind, 0], max(top, out[row, kind, 0])
        for kind in range(len(totals)):
            odds[kind] = np.exp(out[row, kind, 0] - top)
            total += odds[kind]
        for place in range(len(hashes)):
            priors[place] = _prior(_CLASS_PRIOR, counts[place], rows)
        for kind in range(len(totals)):
            proba = odds[kind] / total
            error = (kind == y[row]) - proba
            if abs(error) > _LEAST_ERROR:
                curvature = max(proba * (1 - proba), _LEAST_CURVATURE * abs(error))
                _step(table, hashes, values, kind, priors, error, curvature)
        own = y[row]
        for place in range(len(hashes)):
            cells[_cell(slots, lanes, hashes[place], own) + _COUNT] += 1
        totals[own, 0] += 1
        totals[own, 1] += len(hashes)


@njit(cache=True, nogil=True, error_model="numpy")
def score_numbers(table: np.ndarray, tokens: Tokens, y: np.ndarray, out: np.ndarray) -> None:
    """Writes each row's estimate of a number near zero mean and unit scale. `y` may be empty."""
    (slots, lanes, _), cells, bounds = table.shape, table.reshape(-1), tokens.bounds
    priors = np.empty(bounds[-1], np.float32)
    for row in range(len(out)):
        hashes, values = (
            tokens.hashes[bounds[row] : bounds[row + 1]],
            tokens.values[bounds[row] : bounds[row + 1]],
        )
        for place in range(len(hashes)):
            out[row] += values[place] * cells[_cell(slots, lanes, hashes[place], 0)]
        if len(y):
            # The bias is in every row.
            rows = cells[_cell(slots, lanes, hashes[-1], 0) + _COUNT]
            for place in range(len(hashes)):
                cell = _cell(slots, lanes, hashes[place], 0)
                priors[place] = _prior(_NUMBER_PRIOR, cells[cell + _COUNT], rows)
                cells[cell + _COUNT] += 1
            _step(table, hashes, values, 0, priors, y[row] - out[row], 1.0)


def halve_counts(table: np.ndarray) -> None:
    table[:, :, _COUNT] /= 2
