"""The base of every classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from driftmill import limits
from driftmill.errors import UserError
from driftmill.learners.base import ARRAY_CHECKS, Inference, Learner
from driftmill.learners.classes import ClassTable
from driftmill.rows import Rows


class Classifier(ClassifierMixin, Learner):
    """Subclass this and write `rebuild`, `update` and `estimate`.

    They see `x`, a float32 matrix near zero mean and unit scale with nothing missing, and `y`, classes
    numbered from 0 up to `n_classes_`, which can grow between calls. Keep what is learned in attributes
    that end in an underscore, and draw random numbers from `rng_`.
    """

    def rebuild(self, x: np.ndarray, y: np.ndarray) -> None:
        """Starts afresh from these rows, oldest first. Called first, and whenever the encoding changes."""
        raise NotImplementedError

    def update(self, x: np.ndarray, y: np.ndarray, work: np.ndarray) -> None:
        """Learns one chunk. `work` is what `estimate` returned for these rows, with the model as it is."""
        raise NotImplementedError

    def estimate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Class probabilities, and optionally a matrix of work, a row each, for `update`. Changes nothing."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        self._start()
        return self.partial_fit(X, y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learns one chunk. `classes` is never needed; a class can first appear at any time."""
        first = not self.__sklearn_is_fitted__()
        if first:
            self._start()
        X, y = validate_data(self, X, y, reset=first, **ARRAY_CHECKS)
        check_classification_targets(y)
        if classes is not None:
            self._classes.number(np.asarray(classes))
        numbered = self._classes.number(y)
        if numbered.min() < 0:
            raise UserError(f"there are more than {limits.CLASSES} classes")
        rows = self._rows(X)
        self._learn(rows, numbered, self._assess(rows))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        proba = self._assess_array(X).proba.astype(np.float64)
        proba = np.pad(proba, ((0, 0), (0, len(self._classes) - proba.shape[1])))
        return proba[:, np.argsort(self._classes.labels)] / proba.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self._classes.labels)

    def _start(self) -> None:
        super()._start()
        self._classes = ClassTable()

    def _assess(self, rows: Rows) -> Inference:
        if self._encoder is None:
            return Inference.blank(len(rows))
        x = self._encoder.transform(rows)
        proba, work = self.estimate(x)
        choice = proba.argmax(axis=1)
        # Indexing is several times faster than a maximum along so short an axis.
        confidence = proba[np.arange(len(x)), choice]
        return Inference(x, choice, confidence, x[:, :0] if work is None else work, proba)

    def _learn(self, rows: Rows, y: np.ndarray, seen: Inference) -> None:
        """Learns rows that `_assess` has just seen."""
        self.n_classes_ = len(self._classes)
        if self._needs_refit(rows, seen):
            remembered, classes = self._memory.recall((rows, y))
            self.rebuild(self._refit_encoder(remembered), classes)
            self._upkeep.note_refit(len(rows))
        else:
            self.update(seen.x, y, seen.work)
        self._memory.add(rows, y)

    def _forget(self, keep: int) -> None:
        """After a change of concept: gives up what was learned before the newest `keep` labelled rows."""
        if self._encoder is not None:
            self._memory.forget(max(keep, 1))
            rows, y = self._memory.recall()
            self.rebuild(self._encoder.transform(rows), y)
