"""Tells a stream that has moved, which is to be followed, from one that something was added to."""

import numpy as np

from driftmill.learners.anomaly.outliers import OutlierModel, distances
from driftmill.learners.anomaly.threshold import higher_quantiles
from driftmill.model.fields import join_common
from driftmill.rows import Rows
from driftmill.state import Stateful

_ODD_SHARE, _SURGE_OF_ODD = 0.02, 0.07
_FAR_SHARE, _SURGE_OF_FAR = 0.002, 0.02
"""The shares of the sample that lie past each gate, and of a period's rows that make a surge if they do."""
_FAR_MARGIN = 0.5
_DRIFTED_SHARE = 0.68
_CALM_PERIODS = 3
_JUDGED_ROWS = 1000
_LEAST_PEERS = 50
_CHANCE = 0.05
_LEAST_GONE = 0.1
_UNREST_MEMORY, _RESTLESS_MOVES, _LATELY = 50, 2.5, 3
"""In periods."""
_EXCESS = 2.0
_BEYOND_CHANGE = 8.5
"""The oddness that a change of season or of place seldom reaches."""


class Gates(Stateful, stored_as="anomaly-gates"):
    """Quantiles of the sample's oddness, by which a period's rows are compared with it."""

    def __init__(self, oddness: np.ndarray) -> None:
        # The last term keeps rounding from lifting a row's twins past it.
        levels = higher_quantiles(oddness, np.array([0.5, 1 - _ODD_SHARE, 1 - _FAR_SHARE])) + 1e-3
        self.middle, self.odd, self.far = (levels + np.array([0, 0, _FAR_MARGIN])).tolist()

    def are_many_odd(self, oddness: np.ndarray) -> bool:
        return bool(np.mean(oddness > self.odd) > _SURGE_OF_ODD)

    def are_many_far(self, oddness: np.ndarray) -> bool:
        return bool(np.mean(oddness > self.far) >= _SURGE_OF_FAR)

    def is_bulk_gone(self, oddness: np.ndarray) -> bool:
        return int(np.count_nonzero(oddness <= self.odd)) < _LEAST_PEERS

    def has_bulk_moved(self, oddness: np.ndarray) -> bool:
        """An attack leaves the rows that are not odd as they were. Drift does not."""
        bulk = oddness[oddness <= self.odd]
        return len(bulk) >= _LEAST_PEERS and bool(np.mean(bulk > self.middle) > _DRIFTED_SHARE)


class Unrest(Stateful, stored_as="anomaly-unrest"):
    """Holds a stream that keeps changing to its share of flags, while the sample catches up with it."""

    def __init__(self) -> None:
        self.moves = 0.0
        """A decayed count of the periods in which the rows that are not odd moved."""
        self.still_periods = _LATELY
        self.level = -np.inf
        """The least that the next period's threshold may be."""

    def note(self, has_moved: bool, is_gone: bool, oddness: np.ndarray, level: float, share: float) -> None:
        """`level` is the threshold that the earlier periods set for that `share`."""
        self.moves = self.moves * (1 - 1 / _UNREST_MEMORY) + has_moved
        self.still_periods = 0 if has_moved else self.still_periods + 1
        is_changing = self.moves >= _RESTLESS_MOVES and (is_gone or self.still_periods < _LATELY)
        self.level = -np.inf
        if is_changing and np.count_nonzero(oddness > level) > _EXCESS * (share * len(oddness) + 1):
            self.level = min(float(higher_quantiles(oddness, 1 - share)), _BEYOND_CHANGE)


class Surge(Stateful, stored_as="anomaly-surge"):
    """A run of periods in which far more rows than usual are odd."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.calm_periods = 0
        self.recent: list[Rows] = []
        self.odd = 0

    @property
    def is_over(self) -> bool:
        return self.calm_periods >= _CALM_PERIODS

    @property
    def can_be_judged(self) -> bool:
        return sum(map(len, self.recent)) >= _JUDGED_ROWS

    def add(self, rows: Rows, is_odd: np.ndarray) -> None:
        self.recent += [rows] if len(rows) else []
        self.odd += int(is_odd.sum())

    def judge(self, model: OutlierModel, sample: Rows) -> tuple[Rows, np.ndarray | None]:
        """Gives up the recent rows and, if they have displaced part of the sample, which of it remains.

        An attack comes on top of the usual traffic, so the sample still has near neighbours among them.
        """
        recent, odd = join_common(self.recent), self.odd
        self.recent, self.odd = [], 0
        profile = model.profile
        x, newest = profile.position(sample), recent[-_JUDGED_ROWS:]
        odd_share = odd / len(recent)
        # As far as a row of the sample would be from so few ordinary rows, had nothing changed.
        peers = min(max(int((1 - odd_share) * len(newest)), _LEAST_PEERS), len(x) // 2)
        usual = np.quantile(distances(x[peers:], x[:peers], profile.mismatch).min(axis=1), 1 - _CHANCE)
        remains = distances(x, profile.position(newest), profile.mismatch).min(axis=1) <= usual
        has_moved = odd_share > 1 - _CHANCE or 1 - remains.mean() - _CHANCE > max(odd_share / 2, _LEAST_GONE)
        return recent, remains if has_moved else None
