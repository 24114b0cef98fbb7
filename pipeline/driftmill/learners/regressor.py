"""The base of every regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import assert_all_finite

from driftmill.learners.base import SupervisedLearner
from driftmill.learners.tables import checked_labels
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Starts afresh from a table, whose order does not matter."""
        return self._learn_table(X, y, sample_weight, restart=True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns one chunk."""
        return self._learn_table(X, y, sample_weight, restart=False)

    def _learn_table(self, X: Any, y: Any, sample_weight: Any, restart: bool) -> Self:
        rows = self._rows_to_learn(X, restart)
        assert_all_finite(y := checked_labels(y, len(rows), self).astype(np.float64), input_name="y")
        places = self._places(rows, y, sample_weight, restart)
        if len(rows := rows[places]):
            self._array_model.learn(
                rows, np.clip(y[places], -LARGEST, LARGEST), self._array_model.infer(rows)
            )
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
