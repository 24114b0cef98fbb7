"""The loops over cells. Each row is computed alone, so its result never depends on its neighbours."""

import numpy as np
from numba import njit

_HUGE = 1e300


@njit(cache=True, nogil=True, error_model="numpy")
def scale_numbers(numbers: np.ndarray, centre: np.ndarray, unit: np.ndarray, out: np.ndarray) -> None:
    """Linear for about two units and logarithmic beyond, with no ceiling. NaN stays NaN."""
    for row in range(len(numbers)):
        for column in range(numbers.shape[1]):
            away = (numbers[row, column] - centre[column]) / unit[column] / 2
            size = abs(away)
            if size > 1e8:
                size = np.log(2 * min(size, _HUGE))
            elif size > 0.25:
                size = np.log(size + np.sqrt(size * size + 1))
            else:
                size *= 1 - size * size * (1 / 6 - size * size * 0.075)
            out[row, column] = np.copysign(2 * size, away)


@njit(cache=True, nogil=True)
def tail_surprises(
    numbers: np.ndarray, ordered: np.ndarray, present: np.ndarray, logs: np.ndarray, out: np.ndarray
) -> None:
    """Minus the log of the share of a column's values that lie as far out on the same side, or are missing.

    `ordered` has a row for each column: its `present` values, sorted. `logs[n]` is the log of n + 1.
    """
    total = ordered.shape[1]
    # The last two values are the median, sought from each side.
    sought, first = np.empty(len(numbers) + 2), np.empty(len(numbers) + 2, np.uint64)
    for column in range(numbers.shape[1]):
        values, count = ordered[column], present[column]
        median = values[count // 2]
        for row in range(len(numbers)):
            value = numbers[row, column]
            sought[row] = value if value > median else np.nextafter(value, np.inf)
        sought[-2], sought[-1] = median, np.nextafter(median, np.inf)
        # All the searches take each step together, so that none waits for its own last load.
        first[:] = 0
        size = count
        while size:
            half = size >> 1
            for row in range(len(sought)):
                is_below = values[first[row] + np.uint64(half)] < sought[row]
                first[row] += np.uint64(size - half) * np.uint64(is_below)
            size = half
        at_median = min(count - np.int64(first[-2]), np.int64(first[-1]))
        for row in range(len(numbers)):
            value, below = numbers[row, column], np.int64(first[row])
            beyond = at_median if value == median else count - below if value > median else below
            if np.isnan(value):
                out[row, column] = logs[total] - logs[total - count]
            else:
                out[row, column] = logs[count] - logs[beyond]


@njit(cache=True, nogil=True, error_model="numpy")
def nearest_in_groups(
    x: np.ndarray, others: np.ndarray, mismatch: np.ndarray, groups: int, selves: np.ndarray
) -> np.ndarray:
    """The distance from each row to the nearest of each group of others, which are dealt out in turn.

    `others` has a row for each column. The last columns are category codes, which cost `mismatch` where
    they differ. Missing numbers are left out. `selves` gives the row of x that each other is, or -1.
    """
    count, numbers = others.shape[1], x.shape[1] - len(mismatch)
    out = np.full((len(x), groups), np.float32(np.inf))
    squares = np.empty(count, np.float32)
    for row in range(len(x)):
        for place in range(count):
            squares[place] = np.inf if selves[place] == row else 0
        used = 0
        for column in range(x.shape[1]):
            value, line = x[row, column], others[column]
            if column >= numbers:
                cost = mismatch[column - numbers]
                for place in range(count):
                    squares[place] += cost if line[place] != value else np.float32(0)
            elif np.isnan(value):
                continue
            else:
                for place in range(count):
                    gap = line[place] - value
                    squares[place] += gap * gap
            used += 1
        least = out[row]
        for first in range(0, count, groups):
            dealt = squares[first : first + groups]
            for group in range(groups):
                least[group] = min(least[group], dealt[group])
        stretch = np.float32(x.shape[1] / max(used, 1))
        for group in range(groups):
            least[group] = np.sqrt(least[group] * stretch)
    return out
