"""What all learners share: an encoding that follows the stream, and the memory to rebuild from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from driftmill.model.encoder import Encoder
from driftmill.model.refit import RefitPolicy
from driftmill.model.replay_buffer import ReplayBuffer
from driftmill.rows import Rows, Selection
from driftmill.state import Stateful

BUFFER_ROWS = 5000
ARRAY_CHECKS: dict[str, Any] = {"ensure_all_finite": False, "dtype": np.float64}


@dataclass(eq=False)
class Inference(Stateful, stored_as="inference"):
    """What a learner made of some rows. It holds until the learner next changes."""

    x: np.ndarray
    """The encoded rows."""
    choice: np.ndarray
    """The class or cluster of each row; -1 while there is no model."""
    confidence: np.ndarray
    work: np.ndarray
    """Intermediate results, a row each, that learning can reuse."""
    proba: np.ndarray

    @classmethod
    def blank(cls, count: int) -> "Inference":
        nothing = np.empty((count, 0), np.float32)
        return cls(nothing, np.full(count, -1), np.zeros(count, np.float32), nothing, nothing)

    def __getitem__(self, which: Selection) -> "Inference":
        return Inference(
            self.x[which], self.choice[which], self.confidence[which], self.work[which], self.proba[which]
        )

    @staticmethod
    def join(parts: Sequence["Inference"]) -> "Inference":
        if len(parts) == 1:
            return parts[0]
        return Inference(**{k: np.concatenate([vars(part)[k] for part in parts]) for k in vars(parts[0])})


@dataclass(eq=False)
class Notice(Stateful, stored_as="notice"):
    """Something that a learner has to say on the drift topic."""

    kind: str
    detail: dict[str, Any]


class Learner(BaseEstimator, Stateful):
    """Constructor arguments are settings, checked against scikit-learn's `_parameter_constraints`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}
    _label_policy: ClassVar[str | None] = None
    """The policy that chooses this learner's label requests, where it brings its own."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "_encoder", None) is not None

    def _start(self) -> None:
        """Checks the settings and drops all that was learned."""
        self._validate_params()
        settings = self.get_params()
        for name in vars(self).keys() - settings.keys():
            if name.endswith("_") and not name.startswith("_"):
                delattr(self, name)
        self._encoder: Encoder | None = None
        self._encoding_version = 0
        self._memory = ReplayBuffer(BUFFER_ROWS)
        self._upkeep = RefitPolicy(BUFFER_ROWS)
        self._notices: list[Notice] = []
        self.rng_ = np.random.default_rng(settings.get("random_state") or 0)

    def _assess(self, rows: Rows) -> Inference:
        """Predicts, and changes nothing."""
        raise NotImplementedError

    def _needs_refit(self, rows: Rows, seen: Inference) -> bool:
        return self._encoder is None or self._upkeep.is_due(self._encoder, rows, seen.x)

    def _refit_encoder(self, rows: Rows) -> np.ndarray:
        self._encoder = Encoder(rows)
        self._encoding_version += 1
        return self._encoder.transform(rows)

    def _announce(self, kind: str, **detail: Any) -> None:
        # Bounded, for callers that never take them.
        self._notices = [*self._notices[-99:], Notice(kind, detail)]

    def _take_notices(self) -> list[Notice]:
        notices, self._notices = self._notices, []
        return notices

    def _rows(self, matrix: np.ndarray) -> Rows:
        return Rows.from_numbers(matrix, getattr(self, "feature_names_in_", None))

    def _checked_rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        return self._rows(validate_data(self, X, reset=False, **ARRAY_CHECKS))

    def _assess_array(self, X: Any) -> Inference:
        return self._assess(self._checked_rows(X))
