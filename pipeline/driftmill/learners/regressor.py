"""The base of every regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from driftmill.learners.base import ARRAY_CHECKS, SupervisedLearner
from driftmill.learners.target_scale import LARGEST, TargetScale
from driftmill.model.inference import Inference
from driftmill.model.model import BUFFER_ROWS, Model
from driftmill.model.replay_buffer import ReplayBuffer
from driftmill.rows import Rows


class NewestRows(ReplayBuffer, stored_as="newest-rows"):
    """With no classes, no row is kept for being rare."""

    def _classes(self) -> np.ndarray:
        return np.zeros(sum(len(rows) for rows, _ in self.parts), np.int64)


class Regressor(RegressorMixin, SupervisedLearner):
    """Subclass this and write `rebuild`, `update` and `estimate`.

    They see `x` as a `Classifier` does. `y` is near zero mean and unit scale, with wild values pulled in,
    and `estimate` answers in those units. They change only just before a `rebuild`.
    """

    task_name = "regression"

    def estimate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """A number a row, and optionally a matrix of work, a row each, for `update`. Changes nothing."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        self._start_estimator()
        return self.partial_fit(X, y)

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learns one chunk."""
        first = not self.__sklearn_is_fitted__()
        if first:
            self._start_estimator()
        X, y = validate_data(self, X, y, reset=first, y_numeric=True, **ARRAY_CHECKS)
        rows, model = self._rows(X), self._array_model
        model.learn(rows, np.clip(y.astype(np.float64), -LARGEST, LARGEST), model.infer(rows))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._infer_array(X).choice

    def make_replay_buffer(self) -> ReplayBuffer:
        return NewestRows(BUFFER_ROWS)

    def infer_encoded(self, x: np.ndarray) -> Inference:
        standard, work = self.estimate(x)
        estimates, nothing = self.scale_.restore(np.nan_to_num(np.ravel(standard))), x[:, :0]
        return Inference(
            x, estimates, np.ones(len(x), np.float32), nothing if work is None else work, nothing
        )

    def rebuild_from_targets(self, x: np.ndarray, y: np.ndarray) -> None:
        self.scale_ = TargetScale(y)
        self.rebuild(x, self.scale_.standardise(y))

    def update_from_targets(self, x: np.ndarray, y: np.ndarray, work: np.ndarray) -> None:
        self.update(x, self.scale_.standardise(y), work)

    def _must_rebuild(self, model: Model, rows: Rows, y: np.ndarray) -> bool:
        return super()._must_rebuild(model, rows, y) or (model.is_fitted and self.scale_.has_outgrown(y))
