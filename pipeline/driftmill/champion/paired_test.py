"""A sequential test of whether a challenger's loss is below the champion's on the same rows.

It bets on the challenger. While the challenger is no better, the wealth is a supermartingale, so by Ville's
inequality the chance that it ever reaches 1/p is at most p, however often it is looked at.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from driftmill.events import Comparison
from driftmill.state import Stateful

FALSE_PROMOTION_CHANCE = 0.01
LOSS_RATIO = 0.95
"""To be better is to lose less than this share of what the champion loses."""
_GROUP_ROWS = 50
_SCALE_GROUPS = 20
_BETS = np.array([0.8, 0.4, 0.2, 0.1, 0.05, 0.02, 0.01])
_PENALTIES = -np.log1p(-_BETS) - _BETS
"""For a gain g of at least -1, exp(bet * g - penalty * g²) is at most 1 + bet * g."""


class PairedTest(Stateful, stored_as="paired-test"):
    def __init__(self) -> None:
        self.rows = self.wins = self.defeats = self.groups = 0
        self.totals = np.zeros(2)
        self.ungrouped = np.zeros((0, 2))
        self.peaks = np.zeros(_SCALE_GROUPS)
        """The largest loss of each of the latest groups."""
        self.log_wealth = np.full(len(_BETS), -np.inf)

    def add(self, losses: np.ndarray) -> None:
        """Takes a row for each label: the champion's loss, then the challenger's."""
        self.rows += len(losses)
        self.totals += losses.sum(axis=0)
        self.wins += int(np.count_nonzero(losses[:, 1] < losses[:, 0]))
        self.defeats += int(np.count_nonzero(losses[:, 1] > losses[:, 0]))
        losses = np.concatenate([self.ungrouped, losses])
        whole = len(losses) - len(losses) % _GROUP_ROWS
        self.ungrouped = losses[whole:]
        if whole:
            self._bet(self._gains(losses[:whole].reshape(-1, _GROUP_ROWS, 2)))

    def evidence(self, challengers: int) -> float:
        """From 0, for none, to 1 when it is sure. The chance of an error is shared among the challengers."""
        log_wealth = float(np.logaddexp.reduce(self.log_wealth)) - math.log(len(_BETS))
        return min(max(log_wealth / math.log(challengers / FALSE_PROMOTION_CHANCE), 0.0), 1.0)

    def comparison(self, challengers: int) -> Comparison:
        champion, challenger = (self.totals / max(self.rows, 1)).tolist()
        return Comparison(
            self.rows, challenger, champion, self.wins, self.defeats, self.evidence(challengers)
        )

    def _gains(self, groups: np.ndarray) -> np.ndarray:
        """Between -1 and 1, whatever the task: losses are capped at the largest of earlier groups."""
        peaks = np.concatenate([self.peaks, groups.max(axis=(1, 2))])
        self.peaks = peaks[-_SCALE_GROUPS:]
        caps = np.maximum(sliding_window_view(peaks[:-1], _SCALE_GROUPS).max(axis=1), 1e-300)[:, None, None]
        shares = np.minimum(groups, caps) / caps
        return LOSS_RATIO * shares[..., 0] - shares[..., 1]

    def _bet(self, gains: np.ndarray) -> None:
        sums = gains.sum(axis=1)
        # Errors come in runs. The squared sum makes a run count as one piece of luck, not as many.
        squares = np.maximum((gains**2).sum(axis=1), sums**2)
        growth = np.cumsum(sums[:, None] * _BETS - squares[:, None] * _PENALTIES, axis=0)
        before = np.vstack([np.zeros(len(_BETS)), growth[:-1]])
        # A fresh stake goes in at every group, so that a long run of defeats does not bury a later lead.
        # All stakes together come to 1.
        unstaked = 1 / np.log(math.e + self.groups + np.arange(len(sums) + 1))
        stakes = np.log(-np.diff(unstaked))[:, None]
        self.log_wealth = growth[-1] + np.logaddexp(self.log_wealth, np.logaddexp.reduce(stakes - before))
        self.groups += len(sums)
