"""The feature-samples classifier. Its label requests are chosen in labels/paper_policies.py."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.utils._param_validation import Interval, StrOptions

from driftmill.learners.base import Assessment
from driftmill.learners.classifier import Classifier
from driftmill.learners.feature_samples.judge import CONDITIONAL, FEATURE, STEADY, Judge, Rarity, Verdict
from driftmill.learners.feature_samples.pseudo_labels import SeededClusters
from driftmill.learners.feature_samples.samples import (
    MEMORY_A_CLASS,
    TRAINING_ROWS,
    BalancedMemory,
    Samples,
    newest_of_each,
)
from driftmill.learners.feature_samples.svm import SupportVectorMachine
from driftmill.rows import Rows

ENOUGH_OF_A_CLASS = 5
_SHARPNESS = 1.5
"""Turns decision values into probabilities: a row on the margin of two classes gets 0.95."""


class FeatureSamples(Classifier):
    """For rare classes and few labels. See docs/papers/feature-samples.md for the method and settings."""

    _label_policy = "feature-samples"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "method": [StrOptions({"memory", "paper"})],
        "alpha": [Interval(Real, 0, 1, closed="both")],
        "cost": [Interval(Real, 0, 1e6, closed="right")],
    }

    def __init__(self, method: str = "memory", alpha: float = 0.05, cost: float = 1.0) -> None:
        self.method = method
        self.alpha = alpha
        self.cost = cost

    def _start(self) -> None:
        super()._start()
        if self.method == "memory":
            self._memory = BalancedMemory(TRAINING_ROWS)
        self.rarity_ = Rarity()
        self.judge_ = Judge(self.alpha)
        self._wants_search = False
        """Set by a verdict of feature drift, and cleared by the policy that acts on it."""
        self._from_search = np.zeros(0, bool)
        """Set by the policy: which of the rows about to be learned answer its search."""

    @property
    def _is_starting(self) -> bool:
        """Whether more labels are needed before there is a model to speak of."""
        if not hasattr(self, "svm_"):
            return True
        return bool(np.count_nonzero(np.bincount(self.spares_.y) >= ENOUGH_OF_A_CLASS) < 2)

    @property
    def _representatives(self) -> np.ndarray:
        return self.svm_.x[self.svm_.is_support | self.rarity_.is_rare(self.svm_.y)]

    def estimate(self, x: np.ndarray) -> tuple[np.ndarray, None]:
        proba = np.zeros((len(x), self.n_classes_), np.float32)
        proba[:, self.svm_.classes] = softmax(_SHARPNESS * self.svm_.decide(x), axis=1)
        return proba, None

    def rebuild(self, x: np.ndarray, y: np.ndarray) -> None:
        self.spares_ = Samples(x.shape[1], ENOUGH_OF_A_CLASS)
        self.spares_.add(x, y)
        if self.method == "memory":
            self.svm_ = SupportVectorMachine(x.shape[1], self.cost)
            self.svm_.train(x, y, newest_of_each(y, MEMORY_A_CLASS))
            return
        self.round_, self.feature_samples_ = Samples(x.shape[1]), Samples(x.shape[1])
        self.unlabelled_ = x[:0].copy()
        self.clusters_: SeededClusters | None = None
        latest = len(self.svm_.y) if hasattr(self, "svm_") else len(y)
        self._retrain(x[-latest:], y[-latest:])

    def update(self, x: np.ndarray, y: np.ndarray, work: np.ndarray) -> None:
        is_short = (np.bincount(self.spares_.y, minlength=y.max() + 1)[y] < ENOUGH_OF_A_CLASS).any()
        self.spares_.add(x, y)
        if self.method == "memory":
            self.svm_.train(x, y, newest_of_each(np.concatenate([self.svm_.y, y]), MEMORY_A_CLASS))
        elif is_short:
            self._retrain(np.concatenate([self.svm_.x, x]), np.concatenate([self.svm_.y, y]))

    def _learn(self, rows: Rows, y: np.ndarray, seen: Assessment) -> None:
        # A model brought back from an archive still holds the mask of its last chunk.
        searched = self._from_search if len(self._from_search) == len(y) else np.zeros(len(y), bool)
        self._from_search = np.zeros(0, bool)
        probed, had_model = ~searched, self._encoder is not None
        verdict = None
        if had_model:
            verdict = self.judge_.hear((seen.choice == y)[probed], self.rarity_.is_rare(y[probed]))
        self.rarity_.add(y)
        super()._learn(rows, y, seen)
        if verdict:
            self._wants_search = verdict.kind == FEATURE
            if verdict.is_significant or (self.method == "paper" and verdict.kind != STEADY):
                self._announce(verdict.kind, **verdict.detail)
        if self.method == "paper" and had_model:
            assert self._encoder is not None
            x = self._encoder.transform(rows)
            self.round_.add(x[probed], y[probed])
            if verdict:
                self._act_on(verdict)
            if searched.any():
                self._take_search_answers(x[searched], y[searched])

    def _forget(self, keep: int) -> None:
        """Spares the classes that are too rare among the newest rows. The paper's method has its own way."""
        if self._encoder is not None and isinstance(self._memory, BalancedMemory):
            y = self._memory.classes()
            is_new = np.arange(len(y)) >= len(y) - keep
            is_scarce = np.bincount(y[is_new], minlength=y.max() + 1) < ENOUGH_OF_A_CLASS
            self._memory.keep(is_new | is_scarce[y])
            rows, y = self._memory.recall()
            self.rebuild(self._encoder.transform(rows), y)

    def _see_unlabelled(self, x: np.ndarray) -> None:
        """Called by the policy with the rows of a chunk that it has not asked about."""
        if self.method == "paper" and len(x) and hasattr(self, "svm_"):
            self.unlabelled_ = x[-TRAINING_ROWS:].copy()

    def _act_on(self, verdict: Verdict) -> None:
        probes, self.round_ = self.round_, Samples(self.round_.x.shape[1])
        clusters, self.clusters_ = self.clusters_, None
        if verdict.kind == CONDITIONAL:
            self._retrain(probes.x, probes.y)
        elif clusters and len(self.unlabelled_):
            y = np.concatenate([clusters.label(self.unlabelled_), probes.y])
            self._retrain(np.concatenate([self.unlabelled_, probes.x]), y)
        self.feature_samples_ = probes

    def _take_search_answers(self, x: np.ndarray, y: np.ndarray) -> None:
        found = self.feature_samples_
        found.add(x, y)
        if self.rarity_.is_rare(found.y).any() and np.ptp(found.y):
            self._retrain(found.x, found.y)
            self.clusters_ = SeededClusters(found.x, found.y, self.unlabelled_)

    def _retrain(self, x: np.ndarray, y: np.ndarray) -> None:
        """Trains on these rows alone, and on the newest few of any class that they lack."""
        lacking = ~np.isin(self.spares_.y, y)
        x, y = np.concatenate([self.spares_.x[lacking], x]), np.concatenate([self.spares_.y[lacking], y])
        self.svm_ = SupportVectorMachine(x.shape[1], self.cost)
        self.svm_.train(x, y, newest_of_each(y, TRAINING_ROWS))
