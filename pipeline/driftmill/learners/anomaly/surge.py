"""Tells a stream that has moved, which is to be followed, from one that something was added to."""

import numpy as np

from driftmill.learners.anomaly.outliers import OutlierModel, distances
from driftmill.model.fields import join_common
from driftmill.rows import Rows
from driftmill.state import Stateful

ODD_SHARE = 0.02
"""Of the reference rows: those past the gate."""
_SURGE_SHARE = 0.06
_JUDGED_ROWS = 1000
_LEAST_PEERS = 50
_CHANCE = 0.05
_LEAST_GONE = 0.1


class Surge(Stateful, stored_as="anomaly-surge"):
    """A run of rows of which far more than usual are odd."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.recent: list[Rows] = []
        self.odd = 0

    @staticmethod
    def shows_in(is_odd: np.ndarray) -> bool:
        return bool(is_odd.mean() > _SURGE_SHARE)

    @property
    def can_be_judged(self) -> bool:
        return sum(map(len, self.recent)) >= _JUDGED_ROWS

    def add(self, rows: Rows, is_odd: np.ndarray, seconds: float) -> None:
        self.seconds += seconds
        self.recent.append(rows)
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
