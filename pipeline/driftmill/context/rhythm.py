"""How evenly spaced, and how alike in size, the rows of one pair are. A beacon is both.

The evidence is a running log likelihood ratio (a CUSUM) of "about the same gap again" against "at random".
"""

import math

import numpy as np
from numba import njit

from driftmill.cache import drop_stale_kernels
from driftmill.context.table import FREE, Table, advance, combine, find

_GAPS, _GAP_MEAN, _GAP_VARIANCE, EVIDENCE, _SIZES, _SIZE_MEAN, _SIZE_VARIANCE = range(FREE, FREE + 7)
_REGULARS = FREE
_MEMORY = 16
_SAME_BURST_SECONDS = 0.5
_LEAST_TICKS = 3
_LEAST_JITTER = 0.05
_MISSED_SHARE = 0.1
REGULAR = 8.0
"""The evidence from which a pair counts as regular."""
_MOST_EVIDENCE, _CONCLUSIVE, _MOST_SURPRISE = 40.0, 12.0, 16.0
_DAY = 86_400.0
_PAIR, _TARGET, _EVERYONE = range(100, 103)


@njit(cache=True, nogil=True, error_model="numpy")
def note_gap(own: np.ndarray, gap: float, tick: float) -> float:
    """Returns the gaps' jitter, as a share of their mean. `tick` is the step of the stream's clock."""
    # Rows close together are one beat. What is left of a random gap past a fixed wait is as random.
    gap -= max(_SAME_BURST_SECONDS, 1.5 * tick)
    if 0 < gap < np.inf:
        miss, gaps = math.log(gap) - own[_GAP_MEAN], own[_GAPS]
        # Gaps of a few ticks are alike by rounding alone.
        if gaps >= 2 and math.exp(own[_GAP_MEAN]) > _LEAST_TICKS * tick:
            variance = own[_GAP_VARIANCE] * (1 + 3 / gaps) + _LEAST_JITTER**2 + (tick / gap) ** 2 / 6
            steady = math.exp(-miss * miss / variance / 2) / math.sqrt(2 * math.pi * variance)
            ratio = min(math.exp(miss - min(variance, 1.2) / 2), 3.0)
            odds = _MISSED_SHARE + (1 - _MISSED_SHARE) * steady / max(ratio * math.exp(-ratio), 0.1)
            own[EVIDENCE] = min(max(own[EVIDENCE] + math.log(odds), 0), _MOST_EVIDENCE)
            if own[EVIDENCE] > 2:
                # A missed beat must not blur the period.
                miss = min(max(miss, -3 * math.sqrt(variance)), 3 * math.sqrt(variance))
        _follow(own, _GAPS, miss)
    return math.sqrt(own[_GAP_VARIANCE]) if own[_GAPS] > 2 else np.nan


@njit(cache=True, nogil=True, error_model="numpy")
def note_size(own: np.ndarray, size: float) -> float:
    """Returns the sizes' spread, as a share of their mean."""
    if size >= 0:
        _follow(own, _SIZES, math.log1p(size) - own[_SIZE_MEAN])
    return math.sqrt(own[_SIZE_VARIANCE]) if own[_SIZES] > 2 else np.nan


@njit(cache=True, nogil=True, error_model="numpy")
def _follow(own: np.ndarray, first: int, miss: float) -> None:
    """Updates a count, a mean and a variance that lie side by side."""
    own[first] = min(own[first] + 1, _MEMORY)
    rate = 1 / own[first]
    own[first + 1] += rate * miss
    own[first + 2] = (1 - rate) * (own[first + 2] + rate * miss * miss)


@njit(cache=True, nogil=True, error_model="numpy")
def beacon_surprise(table: Table, pair: int, target: int, time: float, evidence: float) -> float:
    """The evidence of a regular pair, discounted where regularity is common.

    Many hosts keep time with one clock server, and a real network has many harmless keep-alives.
    """
    values = table[2]
    renewed = 1 - math.exp(-abs(advance(table, find(table, combine(pair, _PAIR)), time)) / _DAY)
    company = 0.0
    # Decayed counts of distinct things: the regular pairs of this target, then the targets that have any.
    for key, tolerated in ((combine(target, _TARGET), 5.0), (combine(0, _EVERYONE), 8.0)):
        slot = find(table, key)
        kept = math.exp(-max(advance(table, slot, time), 0) / _DAY)
        values[slot, _REGULARS] = values[slot, _REGULARS] * kept + renewed
        company += (max(values[slot, _REGULARS] - 1, 0) / tolerated) ** 2
        renewed = 1 - kept
    surprise = (evidence - REGULAR) / (1 + 2 * company)
    # Regularity that is not conclusive is commonplace.
    return min(surprise * surprise / _CONCLUSIVE, surprise, _MOST_SURPRISE)


drop_stale_kernels(__name__)
