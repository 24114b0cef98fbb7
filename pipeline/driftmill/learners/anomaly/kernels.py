"""The loops over cells. Each row is computed alone, so its result never depends on its neighbours."""

import numpy as np
from numba import njit

_HUGE = 1e300
_SHARPNESS = 2.0
_UNITS_A_NAT = 0.4
_PLAIN_SURPRISE = 4.0
"""A word that is rarer than this, or a gap, counts as so many units out for each further nat."""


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


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def nearest_in_groups(
    x: np.ndarray, others: np.ndarray, mismatch: np.ndarray, groups: int, selves: np.ndarray
) -> np.ndarray:
    """The distance from each row to the nearest of each group of others, which are dealt out in turn.

    `others` has a row for each column. The last columns are category codes, which cost `mismatch` where
    they differ. Missing numbers are left out. `selves`, unless empty, is the row of x that each other is.
    """
    count, numbers = others.shape[1], x.shape[1] - len(mismatch)
    out = np.empty((len(x), groups), np.float32)
    squares, present = np.empty(count, np.float32), np.empty(numbers, np.int64)
    for row in range(len(x)):
        for place in range(count):
            squares[place] = np.float32(np.inf) if len(selves) and selves[place] == row else np.float32(0)
        used = 0
        for column in range(numbers):
            present[used] = column
            used += not np.isnan(x[row, column])
        # Four columns a pass, as the loads and stores of `squares` take longer than the sums.
        for first in range(0, used - 3, 4):
            a, b, c, d = present[first], present[first + 1], present[first + 2], present[first + 3]
            at_a, at_b, at_c, at_d = x[row, a], x[row, b], x[row, c], x[row, d]
            for place in range(count):
                gap_a, gap_b = others[a, place] - at_a, others[b, place] - at_b
                gap_c, gap_d = others[c, place] - at_c, others[d, place] - at_d
                squares[place] += gap_a * gap_a + gap_b * gap_b + (gap_c * gap_c + gap_d * gap_d)
        for first in range(used - used % 4, used):
            a = present[first]
            at_a = x[row, a]
            for place in range(count):
                gap_a = others[a, place] - at_a
                squares[place] += gap_a * gap_a
        for column in range(numbers, x.shape[1]):
            code, cost = x[row, column], mismatch[column - numbers]
            for place in range(count):
                squares[place] += cost if others[column, place] != code else np.float32(0)
        left = count
        while left > groups:
            half = (left // groups + 1) // 2 * groups
            for place in range(left - half):
                one, other = squares[place], squares[np.uint64(place + half)]
                squares[place] = one if one < other else other
            left = half
        stretch = np.float32(x.shape[1] / max(used + len(mismatch), 1))
        for group in range(groups):
            # In a sample of a row or two, a group may hold nothing but the row itself.
            out[row, group] = np.sqrt(squares[group] * stretch) if squares[group] < np.inf else 0
    return out


@njit(cache=True, nogil=True, inline="always")
def _departure(x: float, surprise: float, is_number: bool) -> tuple[float, float]:
    """How far out a number is, and how far a rare word or a rare gap counts as being. One of them is 0."""
    if is_number and not np.isnan(x):
        return abs(np.float64(x)), 0.0
    return 0.0, _UNITS_A_NAT * max(surprise - _PLAIN_SURPRISE, 0.0)


@njit(cache=True, nogil=True)
def log_measures(x: np.ndarray, surprises: np.ndarray, numbers: int, distance: np.ndarray) -> np.ndarray:
    """For each row, the logs of its distance, its summed surprises and its largest departure."""
    out = np.empty((len(x), 3))
    for row in range(len(x)):
        total = furthest = rarest = 0.0
        for column in range(x.shape[1]):
            size, rarity = _departure(x[row, column], surprises[row, column], column < numbers)
            total, furthest, rarest = total + surprises[row, column], max(furthest, size), max(rarest, rarity)
        out[row, 0] = np.log(np.sqrt(distance[row] ** 2 + rarest**2) + 0.02)
        out[row, 1] = np.log(total + 0.5)
        out[row, 2] = np.log(max(furthest, rarest) + 0.1)
    return out


@njit(cache=True, nogil=True)
def soft_maximum(measures: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    out = np.empty(len(measures))
    for row in range(len(measures)):
        highest, total = -np.inf, 0.0
        for column in range(len(centre)):
            highest = max(highest, (measures[row, column] - centre[column]) / spread[column])
        for column in range(len(centre)):
            total += np.exp(
                _SHARPNESS * ((measures[row, column] - centre[column]) / spread[column] - highest)
            )
        out[row] = highest + np.log(total) / _SHARPNESS
    return out


@njit(cache=True, nogil=True)
def field_weights(
    x: np.ndarray, surprises: np.ndarray, peers: np.ndarray, mismatch: np.ndarray, oddness: np.ndarray
) -> np.ndarray:
    """What each field adds to a row's oddness, given its nearest ordinary row. The weightiest has it all."""
    out, numbers = np.empty(x.shape), x.shape[1] - len(mismatch)
    for row in range(len(x)):
        most = 1e-9
        for column in range(x.shape[1]):
            size, rarity = _departure(x[row, column], surprises[row, column], column < numbers)
            gap = abs(x[row, column] - peers[row, column])
            if column >= numbers:
                gap = mismatch[column - numbers] if gap else np.float32(0)
            out[row, column] = (gap if gap > 0 else 0.0) + size + rarity + 0.1 * surprises[row, column]
            most = max(most, out[row, column])
        for column in range(x.shape[1]):
            out[row, column] *= max(oddness[row], 1.0) / most
    return out
