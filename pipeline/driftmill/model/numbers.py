"""Kernels that choose each number's scale, and apply it."""

import numpy as np
from numba import njit

FAR = 6.0
"""An encoded value past this is so squashed that it says little."""
_KNEE = 4.0
"""Past this many scale units a value grows only logarithmically, so no outlier dominates."""
_CEILING = 12.0
_HUGE = 1e100
_WILD = 1e6
"""Values this many times further out than the bulk is wide are errors or sentinels, and set no scale."""
_SKEWED = 1.5


@njit(cache=True, nogil=True, error_model="numpy")
def _moments(values: np.ndarray) -> tuple[float, float, float]:
    """The mean, a scale and the absolute skew of sorted values that are not all equal."""
    span, mean, square, cube = values[-1] - values[0], 0.0, 0.0, 0.0
    for value in values:
        mean += value - values[0]
    mean = values[0] + mean / len(values)
    for value in values:
        away = (value - mean) / span
        square += away * away
        cube += away * away * away
    deviation = np.sqrt(square / len(values))
    # The range keeps a column that is nearly always zero from getting a tiny scale.
    return mean, max(span * max(deviation, 0.25), 1 / _HUGE), abs(cube / len(values)) / deviation**3


@njit(cache=True, nogil=True, error_model="numpy")
def fit_column(values: np.ndarray) -> tuple[float, float, float]:
    """The log unit (0 for none), centre and scale (0 if constant) of sorted values, which it overwrites."""
    edge = len(values) // 20
    low, high = values[edge], values[-1 - edge]
    reach = _WILD * (high - low) if high > low else _HUGE
    first, last = 0, len(values) - 1
    while first < edge and values[first] < low - reach:
        first += 1
    while last > len(values) - 1 - edge and values[last] > high + reach:
        last -= 1
    values = values[first : last + 1]
    cut = max(1, len(values) // 1000) if len(values) > 10 else 0
    low, high = min(max(values[cut], -_HUGE), _HUGE), min(max(values[-1 - cut], -_HUGE), _HUGE)
    if low == high:
        return 0.0, low, 0.0
    negative = positive = 0
    for place in range(len(values)):
        values[place] = min(max(values[place], low), high)
        negative += values[place] < 0
        positive += values[place] > 0
    centre, scale, skew = _moments(values)
    if skew > _SKEWED:
        # The unit is a small typical magnitude on the commoner side of zero.
        small = values[positive // 10 - positive] if positive >= negative else -values[negative * 9 // 10]
        unit, tenth = max(small, 1 / _HUGE), len(values) // 10
        if values[tenth // 2] < values[tenth]:
            # Noise about zero, unlike a sentinel of -1, must stay linear, or the log splits it in two.
            unit = max(unit, 4 * min(-values[tenth], values[-1 - tenth]))
        for place in range(len(values)):
            values[place] = np.copysign(np.log(1 + abs(values[place]) / unit), values[place])
        if values[0] < values[-1]:
            log_centre, log_scale, log_skew = _moments(values)
            if log_skew < 0.9 * skew:
                return unit, log_centre, log_scale
    return 0.0, centre, scale


@njit(cache=True, nogil=True, error_model="numpy")
def scale(
    numbers: np.ndarray,
    sources: np.ndarray,
    log_unit: np.ndarray,
    centre: np.ndarray,
    gain: np.ndarray,
    out: np.ndarray,
) -> None:
    """Encodes column `sources[c]` of `numbers` into column c of `out`, which stays 0 where it is missing."""
    for column in range(len(sources)):
        source, unit, middle, factor = sources[column], log_unit[column], centre[column], gain[column]
        if source < 0:
            continue
        for row in range(len(numbers)):
            value = numbers[row, np.uint64(source)]
            if np.isnan(value):
                continue
            if unit > 0 and value != 0:
                value = np.copysign(np.log(1 + abs(value) / unit), value)
            value = (value - middle) * factor
            if abs(value) > _KNEE:
                value = np.copysign(min(_KNEE + np.log(1 + abs(value) - _KNEE), _CEILING), value)
            out[row, column] = value
