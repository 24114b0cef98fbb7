"""Compares each number of a row with what is usual for its actor, such as a card's usual amount."""

import math

import numpy as np
from numba import njit

from driftmill.cache import drop_stale_kernels
from driftmill.context.table import FREE, Table, combine, find

OUTPUTS = 4
"""For each number: its value, the usual, the surprise, and the standard deviations between the first two."""
_ROWS, _MEAN, _VARIANCE = range(FREE, FREE + 3)
_ALL_ROWS, _ALL_VARIANCE, _FAR_SHARE = range(3)
_OWN_MEMORY, _ALL_MEMORY = 200, 5000
_LEAST_ROWS, _LEAST_ALL_ROWS = 3, 50
_BORROWED_ROWS = 4
_FAR = 4.0
_LEAST_POWER = 4.0
_FIRST_SALT = 1000


def new_population(columns: int) -> np.ndarray:
    return np.zeros((columns, 3))


@njit(cache=True, nogil=True, error_model="numpy")
def compare(table: Table, population: np.ndarray, actor: int, numbers: np.ndarray, out: np.ndarray) -> None:
    for column in range(len(numbers)):
        if math.isnan(numbers[column]):
            continue
        own, everyone = table[2][find(table, combine(actor, _FIRST_SALT + column))], population[column]
        # Like a logarithm, as amounts vary by factors, but it takes zero and negatives.
        miss, rows = math.asinh(numbers[column]) - own[_MEAN], own[_ROWS]
        if rows >= _LEAST_ROWS:
            pooled = (rows * own[_VARIANCE] + _BORROWED_ROWS * everyone[_ALL_VARIANCE]) / (
                rows + _BORROWED_ROWS
            )
            deviation = math.sqrt(pooled * (1 + 2 / rows)) + 1e-5 * (1 + abs(own[_MEAN]))
            score, is_ready = miss / deviation, everyone[_ALL_ROWS] >= _LEAST_ALL_ROWS
            if is_ready:
                # Far out, the column's own record of far values counts for more than the normal law.
                rarity = -math.log(everyone[_FAR_SHARE] + 1 / everyone[_ALL_ROWS])
                # The tail is a power law, the steeper the fewer far values the column has had.
                tail = max(rarity, _LEAST_POWER) * math.log(max(abs(score) / _FAR, 1))
                surprise = min(score * score / 2, rarity + tail)
                first = OUTPUTS * column
                out[first], out[first + 1] = numbers[column], math.sinh(own[_MEAN])
                out[first + 2], out[first + 3] = max(surprise, 0), score
                if pooled > 0:
                    miss = min(max(miss, -_FAR * deviation), _FAR * deviation)
            everyone[_ALL_ROWS] = min(everyone[_ALL_ROWS] + 1, _ALL_MEMORY)
            is_far = is_ready and abs(score) > _FAR
            everyone[_ALL_VARIANCE] += (miss * miss - everyone[_ALL_VARIANCE]) / everyone[_ALL_ROWS]
            everyone[_FAR_SHARE] += (is_far - everyone[_FAR_SHARE]) / everyone[_ALL_ROWS]
        own[_ROWS] = min(rows + 1, _OWN_MEMORY)
        rate = 1 / own[_ROWS]
        own[_MEAN] += rate * miss
        own[_VARIANCE] = (1 - rate) * (own[_VARIANCE] + rate * miss * miss)


drop_stale_kernels(__name__)
