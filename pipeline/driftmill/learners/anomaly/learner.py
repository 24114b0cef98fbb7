"""The anomaly learner's settings, and its face as a scikit-learn outlier detector."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils._param_validation import Interval

from driftmill.learners.anomaly.detector import Detector, as_score
from driftmill.learners.base import Learner
from driftmill.model.inference import Inference
from driftmill.rows import Rows, as_text, objects

NORMAL_LABELS = ("benign", "normal", "ok", "0", "false")
_SECONDS_A_ROW = 0.001
"""Arrays have no clock."""
_STEP_ROWS = 200


class Anomaly(OutlierMixin, Learner, stored_as="anomaly-learner"):
    """Scores how odd each row is beside the rows before it. It needs no labels, and learns from any it gets.

    `share` of the rows of a steady stream are flagged or, if it is set, enough for `alerts_per_hour` alerts.
    `normal` holds the labels that mean "nothing wrong", in any case. A surge of odd rows on top of the usual
    ones is not learned until it has lasted `hold_hours`.
    """

    task_name = "anomaly"
    _array_model: Detector
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "share": [Interval(Real, 0, 0.5, closed="right")],
        "alerts_per_hour": [Interval(Real, 0, None, closed="neither"), None],
        "normal": [str, Real, "boolean", list, tuple],
        "hold_hours": [Interval(Real, 0, None, closed="left")],
        "random_state": [int, None],
    }

    def __init__(
        self,
        share: float = 0.01,
        alerts_per_hour: float | None = None,
        normal: Any = NORMAL_LABELS,
        hold_hours: float = 6.0,
        random_state: int | None = None,
    ) -> None:
        self.share = share
        self.alerts_per_hour = alerts_per_hour
        self.normal = normal
        self.hold_hours = hold_hours
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Starts afresh. `share` of these rows come out as outliers. `y` is ignored."""
        rows = self._rows_to_learn(X, restart=True)
        return self._fit_first(rows[self._places(rows, None, sample_weight, is_table=True)])

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learns the next rows of a stream. `y` is ignored: `teach` takes labels."""
        rows = self._rows_to_learn(X)
        rows, model = rows[self._places(rows, None, sample_weight, is_table=False)], self._array_model
        if not model.is_fitted:
            return self._fit_first(rows)
        for start in range(0, len(rows), _STEP_ROWS):
            part = rows[start : start + _STEP_ROWS]
            model.note(part, model.infer(part), len(part) * _SECONDS_A_ROW)
            # A model of a handful of rows should not wait for hundreds more.
            model.learn_noted(is_forced=len(model.sample) < _STEP_ROWS)
        self.offset_ = -float(as_score(model.level))
        return self

    def teach(self, X: Any, y: Any) -> Self:
        """Learns answers: a label in `normal` quiets rows of that kind, and any other lifts them."""
        rows, labels = self._checked_rows(X), objects(np.asarray(y, object).ravel().tolist())
        if len(labels) != len(rows):
            raise ValueError(f"X has {len(rows)} rows, but y has {len(labels)} labels")
        known = np.array([label is not None and label == label for label in labels])
        targets = NormalLabels(self.normal).are_anomalies(labels[known])
        self._array_model.learn(rows[known], targets, Inference.blank(len(targets)))
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus the score of a prediction: as in scikit-learn, the lower, the odder."""
        return -self._infer_array(X).confidence

    def decision_function(self, X: Any) -> np.ndarray:
        """Below 0 for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """-1 for an outlier, and 1 for any other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _make_array_model(self) -> Detector:
        return Detector(self)

    def _fit_first(self, rows: Rows) -> Self:
        model = self._array_model
        model.note(rows, Inference.blank(len(rows)), len(rows) * _SECONDS_A_ROW)
        model.learn_noted(is_forced=True)
        self.offset_ = float(np.quantile(-model.infer(rows).confidence, model.threshold.share))
        return self


class NormalLabels:
    """Reads labels by the setting `normal`: one label, several with commas between, or a list."""

    def __init__(self, normal: Any) -> None:
        labels = normal.split(",") if isinstance(normal, str) else np.ravel(np.array(normal, object)).tolist()
        self.spellings = frozenset(map(_spelling, labels))
        self.example = "normal" if "normal" in self.spellings or not labels else as_text(labels[0]).strip()

    def are_anomalies(self, labels: np.ndarray) -> np.ndarray:
        return np.array([_spelling(label) not in self.spellings for label in labels.tolist()], np.int64)


def _spelling(label: Any) -> str:
    """The KDD Cup's labels end in a full stop, and a table of floats spells 0 as 0.0."""
    return as_text(label).strip().casefold().removesuffix(".0").removesuffix(".")
