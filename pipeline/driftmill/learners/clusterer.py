"""The base of every clusterer."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import validate_data

from driftmill.learners.base import ARRAY_CHECKS, Inference, Learner
from driftmill.rows import Rows, is_present


def _backfilled(rows: Rows, clusters: np.ndarray, newest: int, known: set[str]) -> Rows:
    """Gives earlier rows the fields that have appeared since, from the newest rows of the same cluster.

    Otherwise a new field would part every cluster into its rows from before and after.
    """
    earlier = len(rows) - newest
    recent = earlier + np.flatnonzero(clusters[earlier:] >= 0)
    if not len(recent) or known.issuperset(rows.number_names + rows.category_names):
        return rows
    donors = np.arange(len(rows))
    for cluster in np.unique(clusters[:earlier]):
        members, peers = np.flatnonzero(clusters[:earlier] == cluster), recent[clusters[recent] == cluster]
        donors[members] = np.resize(peers if len(peers) else recent, len(members))
    rows = rows.copy()
    for names, matrix in ((rows.number_names, rows.numbers), (rows.category_names, rows.categories)):
        is_new = np.array([name not in known for name in names], bool)
        np.copyto(matrix, matrix[donors], where=is_new & ~is_present(matrix))
    return rows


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
        rows = self._rows(validate_data(self, X, **ARRAY_CHECKS)) if first else self._checked_rows(X)
        # Learning needs the encoded rows, but no predictions.
        seen = Inference.blank(len(rows))
        if not first:
            seen.x = self._encode(rows)
        self.labels_ = self._learn(rows, seen)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._assess_array(X).choice

    def _checked_rows(self, X: Any) -> Rows:
        # scikit-learn's checks take as long as clustering a chunk, and such an array passes them all.
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.size and X.ndim == 2
        fits = is_plain and X.shape[1] == getattr(self, "n_features_in_", None)
        if fits and self._encoder is not None and not hasattr(self, "feature_names_in_"):
            return self._rows(X)
        return super()._checked_rows(X)

    def _encode(self, rows: Rows) -> np.ndarray:
        assert self._encoder is not None
        return self._encoder.transform(rows)

    def _assess(self, rows: Rows) -> Inference:
        if self._encoder is None:
            return Inference.blank(len(rows))
        x = self._encode(rows)
        clusters, confidence = self.assign(x)
        return Inference(x, clusters, confidence, x[:, :0], x[:, :0])

    def _learn(self, rows: Rows, seen: Inference) -> np.ndarray:
        """Learns rows that `seen` holds encoded, and returns their clusters."""
        if self._needs_refit(rows, seen):
            remembered, _ = self._memory.recall((rows, seen.choice))
            before = self._assess(remembered)
            clusters = np.where(before.confidence > 0, before.choice, -1)
            if self._encoder is not None:
                remembered = _backfilled(remembered, clusters, len(rows), set(self._encoder.fields))
            self._refit_encoder(remembered)
            earlier, placed = np.split(self.rebuild(self._encode(remembered), clusters), [-len(rows)])
            self._memory.parts = [(remembered[: len(earlier)].copy(), earlier)] if len(earlier) else []
            self._upkeep.note_refit(len(rows))
        else:
            placed = self.update(seen.x)
        self._memory.add(rows, placed)
        return placed
