"""Decayed counts of one kind of event, and how far they stand above the entity's own past.

As in MIDAS, a count is tested against the entity's history. Real traffic is far burstier than MIDAS's
Poisson law, so the history here is the peak of each past window, and the law is log-normal with a spread that
is learned. An entity with little history borrows from all the others.
"""

import math

import numpy as np
from numba import njit

from driftmill.cache import drop_stale_kernels
from driftmill.context.table import FREE, Table, advance, find

SCALES = (10.0, 60.0, 600.0, 3600.0)
"""In seconds: how fast each count decays, and how long its windows are."""
DISTINCT = FREE
"""A value of the slot that is left for a count of distinct peers or ports."""
_FIRST = FREE + 1
_COUNT, _ELAPSED, _PEAK, _WINDOWS, _MEAN, _VARIANCE, _RAISED = range(7)
_STRIDE = 7
_ALL_WINDOWS, _ALL_MEAN, _TOTAL_VARIANCE, _OWN_VARIANCE = range(4)

_PRIOR = (8.0, math.log(2), 0.3, 0.2)
_OWN_MEMORY, _ALL_MEMORY = 48, 2000
"""In windows."""
_BORROWED_WINDOWS = 6
_RAISED_DEVIATIONS = 2.5
_CLIP_DEVIATIONS = 4.0
_HABIT_SECONDS = 12 * 3600
"""A count that stays raised becomes the usual over about this long."""
_QUIET_COUNT = 3.0
_MINUTE = 1
_FAR_SURPRISE = 6.0
_TEMPER_MEMORY = 50_000


def new_population(kinds: int) -> np.ndarray:
    """What the log peaks of all entities are like, for each kind of event and each scale."""
    return np.tile(_PRIOR, (kinds, len(SCALES), 1))


@njit(cache=True, nogil=True, inline="always")
def count_at(values: np.ndarray, slot: int, scale: int) -> float:
    return values[slot, _FIRST + _STRIDE * scale + _COUNT]


@njit(cache=True, nogil=True, error_model="numpy")
def _expect(own: np.ndarray, everyone: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation of the next log peak."""
    windows = own[_WINDOWS]
    mean = own[_MEAN] if windows else everyone[_ALL_MEAN]
    between = max(everyone[_TOTAL_VARIANCE] - everyone[_OWN_VARIANCE], 0)
    borrowed = everyone[_OWN_VARIANCE] + between / (1 + windows)
    variance = (windows * own[_VARIANCE] + _BORROWED_WINDOWS * borrowed) / (windows + _BORROWED_WINDOWS)
    # However steady the past, a small count is noisy.
    return mean, math.sqrt(variance + 0.03 + 0.25 * math.exp(-mean))


@njit(cache=True, nogil=True, error_model="numpy")
def _learn(own: np.ndarray, everyone: np.ndarray, seconds: float, is_ready: bool) -> None:
    """Closes a window. Of a run of raised windows only the first counts, so that an attack stays odd."""
    mean, deviation = _expect(own, everyone)
    miss = math.log1p(own[_PEAK]) - mean
    was_raised, own[_RAISED] = own[_RAISED], is_ready and miss > _RAISED_DEVIATIONS * deviation
    if own[_RAISED] and was_raised:
        own[_MEAN] += miss * seconds / _HABIT_SECONDS
        return
    if is_ready:
        miss = min(miss, _CLIP_DEVIATIONS * deviation)
    everyone[_ALL_WINDOWS] = min(everyone[_ALL_WINDOWS] + 1, _ALL_MEMORY)
    rate, apart = 1 / everyone[_ALL_WINDOWS], mean + miss - everyone[_ALL_MEAN]
    # Only the upper side matters, and a young stream, to which everything is new, has a long lower one.
    squared = 2 * max(miss, 0) ** 2
    everyone[_ALL_MEAN] += rate * apart
    everyone[_TOTAL_VARIANCE] += rate * (apart * apart - everyone[_TOTAL_VARIANCE])
    if own[_WINDOWS]:
        everyone[_OWN_VARIANCE] += rate * (squared - everyone[_OWN_VARIANCE])
    own[_WINDOWS] = min(own[_WINDOWS] + 1, _OWN_MEMORY)
    if own[_RAISED]:
        own[_MEAN] = mean
        own[_VARIANCE] += (squared - own[_VARIANCE]) / _OWN_MEMORY
    else:
        own[_MEAN] = mean + miss / own[_WINDOWS]
        squared = squared if own[_WINDOWS] > 1 else everyone[_OWN_VARIANCE]
        own[_VARIANCE] += (squared - own[_VARIANCE]) / own[_WINDOWS]


@njit(cache=True, nogil=True, error_model="numpy")
def count_event(
    table: Table, population: np.ndarray, key: int, time: float, watched: float, out: np.ndarray
) -> tuple[int, float]:
    """Counts one event. Returns the key's slot, and the seconds since its last.

    `out` gets the rate a minute and the usual rate, at the shortest telling scale, and the largest surprise.
    A scale says nothing until the stream has been `watched` for two of its windows.
    """
    slot = find(table, key)
    passed, values = advance(table, slot, time), table[2]
    out[2] = -1
    for scale in range(len(SCALES)):
        seconds, first = SCALES[scale], _FIRST + _STRIDE * scale
        own, is_ready = values[slot, first : first + _STRIDE], watched > 2 * seconds
        decay = math.exp(-abs(passed) / seconds)
        if passed < 0:
            own[_COUNT] += decay
        else:
            own[_COUNT] = own[_COUNT] * decay + 1
            own[_ELAPSED] += passed if own[_PEAK] else 0
        if own[_ELAPSED] >= seconds:
            _learn(own, population[scale], seconds, is_ready)
            own[_ELAPSED] = own[_PEAK] = 0
        own[_PEAK] = max(own[_PEAK], own[_COUNT])
        if scale == _MINUTE or (is_ready and own[_COUNT] > _QUIET_COUNT):
            mean, deviation = _expect(own, population[scale])
            score = max(math.log1p(own[_COUNT]) - mean, 0) / deviation if is_ready else 0.0
            surprise = score * score / 2
            # A long span would understate the rate of a sweep that has just begun.
            if surprise > out[2] and out[2] < _FAR_SURPRISE:
                out[0], out[1] = own[_COUNT] * 60 / seconds, math.expm1(mean) * 60 / seconds
            out[2] = max(out[2], surprise)
    return slot, passed


@njit(cache=True, nogil=True, error_model="numpy")
def temper(surprise: float, record: np.ndarray) -> float:
    """Caps a surprise by the share of rows that were as far out. `record` counts all rows, and those."""
    rarity = -math.log((record[1] + 0.02) / (record[0] + 1))
    kept = 1 - 1 / _TEMPER_MEMORY
    record[0], record[1] = record[0] * kept + 1, record[1] * kept + (surprise > _FAR_SURPRISE)
    return min(surprise, rarity + math.log(max(surprise / _FAR_SURPRISE, 1)))


drop_stale_kernels(__name__)
