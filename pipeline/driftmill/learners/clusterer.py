"""The base of every clusterer."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import validate_data

from driftmill.learners.base import ARRAY_CHECKS, Assessment, Learner
from driftmill.rows import Rows


class Clusterer(ClusterMixin, Learner):
    """Subclass this and write `rebuild`, `update` and `assign`, and keep `n_clusters_` current.

    They see `x` as a `Classifier` does. A cluster keeps its number for as long as it lives.
    """

    n_clusters_: int

    def rebuild(self, x: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """Starts afresh under a new encoding, from rows and their clusters so far (-1 for none).

        Returns the cluster in which each row was placed.
        """
        raise NotImplementedError

    def update(self, x: np.ndarray) -> np.ndarray:
        """Learns one chunk, and returns the cluster in which each row was placed."""
        raise NotImplementedError

    def assign(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cluster and a confidence, which is 0 for a row that resembles none. Changes nothing."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        self._start()
        return self.partial_fit(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        first = not self.__sklearn_is_fitted__()
        if first:
            self._start()
        rows = self._rows(validate_data(self, X, reset=first, **ARRAY_CHECKS))
        self.labels_ = self._learn(rows, self._assess(rows))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._assess_array(X).choice

    def _encode(self, rows: Rows) -> np.ndarray:
        assert self._encoder is not None
        return self._encoder.transform(rows)

    def _assess(self, rows: Rows) -> Assessment:
        if self._encoder is None:
            return Assessment.blank(len(rows))
        x = self._encode(rows)
        clusters, confidence = self.assign(x)
        return Assessment(x, clusters, confidence, x[:, :0], x[:, :0])

    def _learn(self, rows: Rows, seen: Assessment) -> np.ndarray:
        """Learns rows that `_assess` has just seen, and returns their clusters."""
        if self._needs_refit(rows, seen):
            remembered = Rows.join([*(part for part, _ in self._memory.parts), rows])
            before = self._assess(remembered)
            self._refit_encoder(remembered)
            clusters = np.where(before.confidence > 0, before.choice, -1)
            placed = self.rebuild(self._encode(remembered), clusters)[-len(rows) :]
            self._upkeep.note_refit(len(rows))
        else:
            placed = self.update(seen.x)
        self._memory.add(rows, placed)
        return placed
