"""Scores a classifier against every label of a file."""

from typing import Any

import numpy as np

from driftmill import limits
from driftmill.events import PositiveScore, Status
from driftmill.learners.classes import ClassTable
from driftmill.ranking import Ranking
from driftmill.rows import objects
from driftmill.scores import Scores
from driftmill.tasks.base import Predictions
from driftmill.tasks.positive import PositiveTally, is_missed


class OfflineClassScorer:
    """Its baselines see every label, but like a model they change only between chunks."""

    def __init__(self, positive: str | None) -> None:
        self._positive = positive
        self._tally = PositiveTally(Ranking())
        self._classes = ClassTable()
        self._scores = Scores()
        self._seen = np.zeros(limits.CLASSES, np.int64)
        self._last = -1

    def add(self, labels: np.ndarray, said: Predictions, is_scored: bool) -> None:
        truth = self._classes.number(labels)
        if not (known := truth >= 0).any():
            return
        if is_scored:
            guesses = self._scores.beside_baselines(self._classes.number(objects(said.predictions))[known])
            self._scores.add(truth[known].astype(np.float64), guesses, len(self._classes))
            if self._positive is not None:
                number = self._classes.index.get(self._positive, -2)
                scores = np.nan_to_num(np.array(said.columns["score"], float)[known])
                self._tally.add(scores, guesses[:, 0] == number, truth[known] == number)
        self._seen += np.bincount(truth[known], minlength=limits.CLASSES)
        self._last = int(truth[known][-1])

    def close_chunk(self) -> None:
        if self._last >= 0:
            self._scores.majority, self._scores.last_label = int(self._seen.argmax()), self._last

    def result(self, status: Status) -> dict[str, Any]:
        total = self._scores.total(list(self._classes.index))
        measures = ("scored", "accuracy", "balanced_accuracy", "g_mean", "kappa")
        baselines = ("majority_accuracy", "last_label_accuracy")
        result = {name: getattr(total, name) for name in (*measures, *baselines, "recall")}
        return result | (self._of_positive(status.positive, total.scored) if status.positive else {})

    def _of_positive(self, live: PositiveScore, scored: int) -> dict[str, Any]:
        score = self._tally.score(live.label)
        reached = {
            "precision": score.precision,
            "recall": score.recall,
            "share": score.flagged / (scored or 1),
        }
        shortfall = live.shortfall
        for measure, wanted in live.wanted.items():
            if not shortfall and is_missed(measure, wanted, value := reached[measure] or 0.0):
                shortfall = (
                    f"the {measure} for {live.label!r} was {value:.1%}, not the wanted {100 * wanted:g}%"
                )
        measures = ("roc_auc", "average_precision", "precision", "flagged")
        return {name: getattr(score, name) for name in measures} | {
            "positive": live.label,
            "threshold": live.threshold,
            "shortfall": shortfall,
        }
