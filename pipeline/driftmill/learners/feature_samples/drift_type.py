"""Tells conditional drift from feature drift by the labels that come back."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from driftmill.state import Stateful

ROUND_LABELS = 40
"""Labels gathered for one verdict, so that a small chunk or budget does not make every verdict noise."""
CONDITIONAL, FEATURE, STEADY = "conditional-drift", "feature-drift", "steady"
_SURPRISE = 1e-4
_STANDARD_ERRORS = 4.0


class Rarity(Stateful, stored_as="rarity"):
    """Which classes are minorities: those with less than an even share of the recent labels."""

    def __init__(self) -> None:
        self.counts = np.zeros(0)

    def add(self, classes: np.ndarray) -> None:
        counts = np.bincount(classes, minlength=len(self.counts)).astype(float)
        counts[: len(self.counts)] += self.counts * 0.9999 ** len(classes)
        self.counts = counts

    def is_rare(self, classes: np.ndarray) -> np.ndarray:
        """A class not seen yet is rare, and so is the later of two that are level."""
        present = self.counts > 0
        if not present.any():
            return np.ones(len(classes), bool)
        rare = self.counts < self.counts[present].mean() * (1 + 1e-9)
        rare[self.counts.argmax()] = False
        return np.append(rare, True)[np.minimum(classes, len(rare))]


@dataclass(eq=False)
class Verdict:
    kind: str
    is_significant: bool
    """Whether chance alone would hardly have led to it, and it has not been said already."""
    detail: dict[str, Any]


class DriftTypeTest(Stateful, stored_as="drift-type-test"):
    def __init__(self, alpha: float) -> None:
        self.alpha = alpha
        self.labels = self.correct = self.rare = 0
        self.accuracy, self.accuracy_labels = 1.0, 0
        """Of the last round."""
        self.rare_share = 0.0
        self.absence_odds = 1.0
        """The chance of having seen no minority row for this long, at the share that they last had."""

    def hear(self, correct: np.ndarray, rare: np.ndarray) -> Verdict | None:
        """Takes some labels; gives a verdict when a round is full."""
        self.labels += len(correct)
        self.correct += int(correct.sum())
        self.rare += int(rare.sum())
        if self.labels < ROUND_LABELS:
            return None
        accuracy = self.correct / self.labels
        detail = {"labels": self.labels, "accuracy": accuracy, "previous_accuracy": self.accuracy}
        if not self.rare:
            before = self.absence_odds
            self.absence_odds *= (1 - self.rare_share) ** self.labels
            verdict = Verdict(FEATURE, self.absence_odds < _SURPRISE <= before, detail)
        else:
            moved = self.rare < self.labels and abs(accuracy - self.accuracy) > self.alpha
            verdict = Verdict(CONDITIONAL if moved else STEADY, moved and self._fell(accuracy), detail)
            self.rare_share += 0.25 * (self.rare / self.labels - self.rare_share)
            self.absence_odds = 1.0
        self.accuracy, self.accuracy_labels = accuracy, self.labels
        self.labels = self.correct = self.rare = 0
        return verdict

    def _fell(self, accuracy: float) -> bool:
        if not self.accuracy_labels:
            return False
        pooled = (self.correct + self.accuracy * self.accuracy_labels) / (self.labels + self.accuracy_labels)
        error = sqrt(pooled * (1 - pooled) * (1 / self.labels + 1 / self.accuracy_labels))
        return self.accuracy - accuracy > _STANDARD_ERRORS * error
