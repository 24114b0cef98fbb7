"""ROC AUC and average precision of a stream of scores, in bounded memory."""

import numpy as np

from driftmill.state import Stateful

MOST_LEVELS = 200_000
"""Distinct scores that are kept apart. Up to this many, the measures are exact."""


class Ranking(Stateful, stored_as="ranking"):
    """Counts the positive and negative rows at each score. A higher score speaks for the positive class.

    Past the limit, neighbouring scores are merged into ties: finely at the top, which average precision
    depends on, and more coarsely further down.
    """

    def __init__(self, most_levels: int = MOST_LEVELS) -> None:
        self._most_levels = most_levels
        self._floors = np.empty(0)
        """The lowest score of each level, highest level first; `_ceilings` has the highest."""
        self._ceilings = np.empty(0)
        self._counts = np.empty((0, 2), np.int64)
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []
        self._waiting_rows = 0

    def add(self, scores: np.ndarray, is_positive: np.ndarray) -> None:
        self._waiting.append((np.array(scores, np.float64), np.array(is_positive, bool)))
        self._waiting_rows += len(scores)
        if self._waiting_rows >= self._most_levels // 2:
            self._merge()

    def roc_auc(self) -> float | None:
        """None until both classes have been seen, as for `average_precision`."""
        negatives, positives = self._merge().T.astype(np.float64)
        if not (positives.any() and negatives.any()):
            return None
        return float(negatives @ (positives.cumsum() - positives / 2) / positives.sum() / negatives.sum())

    def average_precision(self) -> float | None:
        negatives, positives = self._merge().T
        if not (positives.any() and negatives.any()):
            return None
        return float(positives @ (positives.cumsum() / (positives + negatives).cumsum()) / positives.sum())

    def _merge(self) -> np.ndarray:
        if not self._waiting:
            return self._counts
        scores, is_positive = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_rows = [], 0
        floors, ceilings = np.append(self._floors, scores), np.append(self._ceilings, scores)
        counts = np.vstack([self._counts, np.column_stack([~is_positive, is_positive])])
        order = np.lexsort((floors, -ceilings))
        self._floors, self._ceilings, self._counts = floors[order], ceilings[order], counts[order]
        # A score within a merged level's range joins that level.
        self._join(self._ceilings[1:] < np.minimum.accumulate(self._floors)[:-1])
        if len(self._counts) > self._most_levels:
            ranks = self._counts.sum(axis=1).cumsum()
            self._join(np.diff((np.sqrt(ranks / ranks[-1]) * (self._most_levels // 2)).astype(np.int64)) > 0)
        return self._counts

    def _join(self, starts_level: np.ndarray) -> None:
        if len(self._counts):
            starts = np.flatnonzero(np.append(True, starts_level))
            self._floors, self._ceilings = np.minimum.reduceat(self._floors, starts), self._ceilings[starts]
            self._counts = np.add.reduceat(self._counts, starts)
