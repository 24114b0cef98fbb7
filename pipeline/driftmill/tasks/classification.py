"""Classification: a label is one of a growing set of classes."""

from typing import Any

import numpy as np

from driftmill.chunks import LabelledBatch
from driftmill.config import OperatorConfig
from driftmill.errors import UserError
from driftmill.events import LabelRequest, Status
from driftmill.learners.classes import ClassTable
from driftmill.model.inference import Inference
from driftmill.model.model import Model
from driftmill.rows import Batch, Label, Rows, as_text, objects
from driftmill.scores import NAMED_CLASSES, Scores, named_counts
from driftmill.tasks.base import Predictions, Task
from driftmill.tasks.class_scorer import OfflineClassScorer
from driftmill.tasks.explain import Explainer
from driftmill.tasks.positive import PositiveClass

ONE_CLASS_CONFIDENCE = 0.5
"""A model that knows one class gives it to every row, which is no evidence either way."""
_DIGITS = 6
_SCORE, _TAG = 3, 4
"""The columns of a guess that a positive class adds."""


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
        self.positive: PositiveClass | None = None

    def configure(self, config: OperatorConfig, partitions: int) -> None:
        if config.positive is None:
            self.positive = None
            return
        if self.positive is None or self.positive.label != as_text(config.positive):
            self.positive = PositiveClass(as_text(config.positive))
        self.positive.want(next(iter(config.wishes.items()), None))

    def predict(self, model: Model, rows: Rows, inference: Inference) -> Predictions:
        if not model.is_fitted:
            columns: dict[str, list[Any]] = {"score": [None] * len(rows)} if self.positive else {}
            return Predictions([None] * len(rows), [0.0] * len(rows), columns)
        choice = self._choose(inference)
        said = Predictions(objects(self.classes.labels)[choice].tolist())
        if inference.proba.shape[1] == 1:
            said.confidences = [ONE_CLASS_CONFIDENCE] * len(rows)
        elif choice is inference.choice:
            said.confidences = inference.confidence.tolist()
        else:
            said.confidences = inference.proba[np.arange(len(rows)), choice].tolist()
        if self.positive:
            said.columns["score"] = self._positive_scores(inference).tolist()
        return said

    def send(self, model: Model, batch: Batch, inference: Inference, time: float) -> Predictions:
        if model.is_fitted:
            if self.positive:
                self.positive.renew()
            choice = self._choose(inference)
            self.predicted += np.bincount(np.minimum(choice, NAMED_CLASSES), minlength=NAMED_CLASSES + 1)
            if self.positive and self._positive_number >= 0:
                self.positive.note_sent(self._positive_scores(inference), choice == self._positive_number)
        return self.predict(model, batch.rows, inference)

    @property
    def _positive_number(self) -> int:
        """Until a label has named the class, a number that no prediction has."""
        return self.classes.index.get(self.positive.label, -2) if self.positive else -2

    def _positive_scores(self, inference: Inference) -> np.ndarray:
        if 0 <= self._positive_number < inference.proba.shape[1]:
            return _proba(inference)[:, self._positive_number].astype(np.float64)
        return np.zeros(len(inference.choice))

    def _choose(self, inference: Inference) -> np.ndarray:
        """The likeliest class; under a threshold, the positive one or else the likeliest of the others."""
        if self.positive is None or self.positive.threshold is None:
            return inference.choice
        number, others = self._positive_number, inference.proba.copy()
        if not 0 <= number < others.shape[1]:
            return inference.choice
        others[:, number] = -1
        is_flagged = self._positive_scores(inference) >= self.positive.threshold
        return np.where(is_flagged, number, others.argmax(axis=1))

    def probabilities(self, inference: Inference) -> list[dict[Label, float]]:
        return [dict(zip(self.classes.labels, row, strict=False)) for row in _proba(inference).tolist()]

    def probability_columns(self, inference: Inference) -> dict[str, list[Any]]:
        names, rounded = list(self.classes.index), _proba(inference).astype(np.float64).round(_DIGITS)
        return {"probabilities": [dict(zip(names, row, strict=False)) for row in rounded.tolist()]}

    def read_labels(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        classes = self.classes.number(labels)
        return classes, classes >= 0

    def guesses(self, inference: Inference, said: Predictions) -> np.ndarray:
        guesses = self.scores.beside_baselines(self._choose(inference))
        if self.positive is None:
            return guesses
        return np.column_stack(
            [guesses, self._positive_scores(inference), np.full(len(guesses), self.positive.tag)]
        )

    def score(self, targets: np.ndarray, guesses: np.ndarray) -> None:
        self.scores.add(targets, guesses, len(self.classes))
        if self.positive and guesses.shape[1] > _TAG:
            own, number = guesses[:, _TAG] == self.positive.tag, self._positive_number
            self.positive.note_labels(guesses[own, _SCORE], guesses[own, 0] == number, targets[own] == number)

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
        status.positive = self.positive.report(names) if self.positive else None

    def describe(self, model: Model) -> dict[str, Any]:
        return {"classes": self.classes.labels} | model.learner.describe_model(model, self.classes.labels)

    def offline_scorer(self) -> OfflineClassScorer:
        return OfflineClassScorer(self.positive.label if self.positive else None)


def _proba(inference: Inference) -> np.ndarray:
    proba = inference.proba
    return np.full_like(proba, ONE_CLASS_CONFIDENCE) if proba.shape[1] == 1 else proba
