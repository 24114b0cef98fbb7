"""Classification: a label is one of a growing set of classes."""

from typing import Any

import numpy as np

from driftmill import limits
from driftmill.chunks import LabelledBatch
from driftmill.errors import UserError
from driftmill.events import LabelRequest, Status
from driftmill.learners.classes import ClassTable
from driftmill.model.inference import Inference
from driftmill.model.model import Model
from driftmill.rows import Batch, Label, Rows, objects
from driftmill.scores import NAMED_CLASSES, Scores, named_counts
from driftmill.tasks.base import Predictions, Task
from driftmill.tasks.explain import Explainer

ONE_CLASS_CONFIDENCE = 0.5
"""A model that knows one class gives it to every row, which is no evidence either way."""
_DIGITS = 6


class Classification(Task, stored_as="classification"):
    """Classes are only ever added, so the numbers of any earlier model hold in today's table."""

    name = "classification"
    label_policy = "mixed"
    refusal_cause = "too-many-classes"

    def __init__(self) -> None:
        self.classes = ClassTable()
        self.start_stream()

    def start_stream(self) -> None:
        self.scores = Scores()
        self.predicted = np.zeros(NAMED_CLASSES + 1, np.int64)
        self.explainer = Explainer()

    def predict(self, model: Model, rows: Rows, inference: Inference) -> Predictions:
        if not model.is_fitted:
            return Predictions([None] * len(rows), [0.0] * len(rows))
        labels = objects(self.classes.labels)[inference.choice].tolist()
        if inference.proba.shape[1] == 1:
            return Predictions(labels, [ONE_CLASS_CONFIDENCE] * len(rows))
        return Predictions(labels, inference.confidence.tolist())

    def send(self, model: Model, batch: Batch, inference: Inference, time: float) -> Predictions:
        if model.is_fitted:
            named = np.minimum(inference.choice, NAMED_CLASSES)
            self.predicted += np.bincount(named, minlength=NAMED_CLASSES + 1)
        return self.predict(model, batch.rows, inference)

    def probabilities(self, inference: Inference) -> list[dict[Label, float]]:
        return [dict(zip(self.classes.labels, row, strict=False)) for row in _proba(inference).tolist()]

    def probability_columns(self, inference: Inference) -> dict[str, list[Any]]:
        names, rounded = list(self.classes.index), _proba(inference).astype(np.float64).round(_DIGITS)
        return {"probabilities": [dict(zip(names, row, strict=False)) for row in rounded.tolist()]}

    def read_labels(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        classes = self.classes.number(labels)
        return classes, classes >= 0

    def guesses(self, inference: Inference, said: Predictions) -> np.ndarray:
        return self.scores.beside_baselines(inference.choice)

    def score(self, targets: np.ndarray, guesses: np.ndarray) -> None:
        self.scores.add(targets, guesses, len(self.classes))

    def check_rollback(self, earlier: Task) -> None:
        assert isinstance(earlier, Classification)
        if (then := list(earlier.classes.index)) != list(self.classes.index)[: len(then)]:
            raise UserError("that version's classes are not today's")

    def observe_labels(self, labelled: LabelledBatch) -> None:
        self.scores.move_baselines(labelled.targets, labelled.fair)
        self.explainer.note_labels(len(labelled.targets))

    def learn(self, model: Model, rows: Rows, targets: np.ndarray, inference: Inference) -> None:
        learner: Any = model.learner
        learner.n_classes_ = len(self.classes)
        model.learn(rows, targets, inference)

    def is_wrong(self, targets: np.ndarray, inference: Inference) -> np.ndarray:
        return inference.choice != targets

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def explain(self, requests: list[LabelRequest], model: Model, rows: Rows, inference: Inference) -> None:
        self.explainer.explain(requests, rows, inference, model, self.classes.labels)

    def report(self, status: Status, model: Model) -> None:
        names = list(self.classes.index)
        status.counts |= self.scores.counts()
        status.predicted = named_counts(self.predicted, names)
        status.confusion = self.scores.named_confusion(names)
        status.recent = self.scores.lately(names[:NAMED_CLASSES])
        status.total = self.scores.total(names[:NAMED_CLASSES])

    def describe(self, model: Model) -> dict[str, Any]:
        return {"classes": self.classes.labels} | model.learner.describe_model(model, self.classes.labels)

    def offline_scorer(self) -> "OfflineClassScorer":
        return OfflineClassScorer()


def _proba(inference: Inference) -> np.ndarray:
    proba = inference.proba
    return np.full_like(proba, ONE_CLASS_CONFIDENCE) if proba.shape[1] == 1 else proba


class OfflineClassScorer:
    """Its baselines see every label, but like a model they change only between chunks."""

    def __init__(self) -> None:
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
        self._seen += np.bincount(truth[known], minlength=limits.CLASSES)
        self._last = int(truth[known][-1])

    def close_chunk(self) -> None:
        if self._last >= 0:
            self._scores.majority, self._scores.last_label = int(self._seen.argmax()), self._last

    def result(self, status: Status) -> dict[str, Any]:
        total = self._scores.total(list(self._classes.index))
        measures = ("scored", "accuracy", "balanced_accuracy", "g_mean", "kappa")
        baselines = ("majority_accuracy", "last_label_accuracy")
        return {name: getattr(total, name) for name in (*measures, *baselines, "recall")}
