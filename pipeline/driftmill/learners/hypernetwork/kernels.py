"""Matching hyperedges to rows. A set of rows is a bit set, so a match is a few ANDs for 64 rows."""

import numpy as np
from numba import njit

from driftmill.cache import drop_stale_kernels
from driftmill.learners.bits import count_bits, lowest_bit

LEVELS = 20
REACH = 4
"""A vertex agrees with a row whose level is at most this far from its own."""
_NONE, _ONE, _ALL = np.uint64(0), np.uint64(1), ~np.uint64(0)


@njit(cache=True, nogil=True)
def to_levels(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """How many of its variable's cuts each value reaches."""
    levels = np.empty(values.shape, np.int8)
    for row in range(values.shape[0]):
        for variable in range(values.shape[1]):
            value, level = values[row, variable], 0
            for cut in range(LEVELS - 1):
                level += value >= cuts[variable, cut]
            levels[row, variable] = level
    return levels


@njit(cache=True, nogil=True)
def agreeing_rows(levels: np.ndarray) -> np.ndarray:
    """For each variable and level, the set of rows that agree with that vertex."""
    rows, variables = levels.shape
    sets = np.zeros((variables, LEVELS, (rows + 63) // 64), np.uint64)
    for variable in range(variables):
        for row in range(rows):
            own, bit = levels[row, variable], _ONE << np.uint64(row % 64)
            for level in range(max(own - REACH, 0), min(own + REACH + 1, LEVELS)):
                sets[variable, level, row // 64] |= bit
    return sets


@njit(cache=True, nogil=True)
def match(
    agreeing: np.ndarray, rows: int, variables: np.ndarray, levels: np.ndarray, misses: int
) -> np.ndarray:
    """For each edge, the set of rows that disagree with at most `misses` of its vertices."""
    words = agreeing.shape[2]
    matches = np.empty((len(variables), words), np.uint64)
    within = np.empty((misses + 1, words), np.uint64)
    for edge in range(len(variables)):
        for allowed in range(misses + 1):
            for word in range(words):
                within[allowed, word] = _ALL
            within[allowed, words - 1] >>= np.uint64(64 * words - rows)
        for vertex in range(variables.shape[1]):
            variable, level = variables[edge, vertex], levels[edge, vertex]
            if variable < 0:
                break
            for allowed in range(misses, 0, -1):
                for word in range(words):
                    within[allowed, word] &= agreeing[variable, level, word] | within[allowed - 1, word]
            for word in range(words):
                within[0, word] &= agreeing[variable, level, word]
        for word in range(words):
            matches[edge, word] = within[misses, word]
    return matches


@njit(cache=True, nogil=True)
def tally(matches: np.ndarray, labels: np.ndarray, class_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many rows of its own class, and of others, each edge matches."""
    right, wrong = np.zeros(len(labels), np.int64), np.zeros(len(labels), np.int64)
    for edge in range(len(labels)):
        for word in range(matches.shape[1]):
            own = class_rows[labels[edge], word]
            right[edge] += count_bits(matches[edge, word] & own)
            wrong[edge] += count_bits(matches[edge, word] & ~own)
    return right, wrong


@njit(cache=True, nogil=True)
def vote(matches: np.ndarray, labels: np.ndarray, weights: np.ndarray, classes: int, rows: int) -> np.ndarray:
    """For each class and row, the summed weight of the matching edges."""
    votes = np.zeros((classes, rows))
    for edge in range(len(labels)):
        weight, target = weights[edge], votes[labels[edge]]
        if weight > 0:
            for word in range(matches.shape[1]):
                bits = matches[edge, word]
                while bits != _NONE:
                    target[np.uint64(64 * word + lowest_bit(bits))] += weight
                    bits &= bits - _ONE
    return votes


@njit(cache=True, nogil=True)
def credit(
    matches: np.ndarray, labels: np.ndarray, weights: np.ndarray, class_rows: np.ndarray, worth: np.ndarray
) -> np.ndarray:
    """Each edge's weight times the summed `worth` of the rows of its own class that it matches."""
    credits = np.zeros(len(labels))
    for edge in range(len(labels)):
        if weights[edge] > 0:
            total = 0.0
            for word in range(matches.shape[1]):
                bits = matches[edge, word] & class_rows[labels[edge], word]
                while bits != _NONE:
                    total += worth[np.uint64(64 * word + lowest_bit(bits))]
                    bits &= bits - _ONE
            credits[edge] = weights[edge] * total
    return credits


@njit(cache=True, nogil=True)
def draw_variables(chances: np.ndarray, degrees: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """For each edge, `degree` distinct variables drawn by their chances, then -1."""
    drawn = np.full(uniforms.shape, -1, np.int32)
    left, whole = chances.copy(), chances.sum()
    for edge in range(len(degrees)):
        total = whole
        for vertex in range(degrees[edge]):
            point, chosen = uniforms[edge, vertex] * total, -1
            for variable in range(len(left)):
                if left[variable] > 0:
                    chosen = variable
                    point -= left[variable]
                    if point < 0:
                        break
            drawn[edge, vertex] = chosen
            total -= left[chosen]
            left[chosen] = 0
        for vertex in range(degrees[edge]):
            left[drawn[edge, vertex]] = chances[drawn[edge, vertex]]
    return drawn


drop_stale_kernels(__name__)
