"""Linear models of the sparse fields. Their estimates become columns of the encoding.

A learner must be taught with estimates that were made before the row's own target was learned, as a new
row's are. Otherwise every code seen once would seem to give its target away.
"""

import numpy as np

from driftmill.model import numbers
from driftmill.model.pool import Pool
from driftmill.model.sparse import kernels
from driftmill.model.sparse.fields import SparseFields, steps
from driftmill.model.sparse.tokens import Tokens
from driftmill.rows import Rows
from driftmill.state import Stateful

_SLOTS = 2**17
_HALVING_ROWS = 50_000
"""Counts are halved when they cover this many rows, so that they follow the stream and never overflow."""
_POOL_PRIOR = (0.5, 0.15, 0.2)
_HEIGHT = 3.0
_UNLABELLED = np.empty(0, np.int64)


def probabilities(columns: np.ndarray) -> np.ndarray:
    """Undoes the scaling of a `ClassModel`'s columns."""
    return np.square(columns / _HEIGHT)


class SparseModel(Stateful):
    width: int
    """How many columns it gives."""

    def __init__(self, fields: SparseFields, lanes: int) -> None:
        self.fields = fields
        self.table = np.zeros((_SLOTS, lanes, 3), np.float32)
        self.rows = 0

    def columns(self, rows: Rows) -> np.ndarray:
        """Changes nothing."""
        return np.concatenate([self._columns(self.fields.tokens(rows[part])) for part in steps(rows)])

    def learn(self, rows: Rows, y: np.ndarray) -> np.ndarray:
        """Returns each row's columns from just before it was learned."""
        self.rows += len(rows)
        return np.concatenate([self._learn(self.fields.tokens(rows[part]), y[part]) for part in steps(rows)])

    def replay(self, rows: Rows, y: np.ndarray) -> np.ndarray:
        """As `learn`, but in a random order, so that rows sorted by their target do not give it away."""
        order = np.random.default_rng(0).permutation(len(y))
        return self.learn(rows[order], y[order])[np.argsort(order)]

    def has_room(self, y: np.ndarray) -> bool:
        """Whether these targets can be learned without more columns."""
        return True

    def make_room(self, y: np.ndarray) -> None:
        """May change `width`."""

    def _columns(self, tokens: Tokens) -> np.ndarray:
        raise NotImplementedError

    def _learn(self, tokens: Tokens, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class ClassModel(SparseModel, stored_as="sparse-class-model"):
    """Logistic regression pooled with naive Bayes. A class's column is the root of its probability."""

    def __init__(self, fields: SparseFields, y: np.ndarray) -> None:
        super().__init__(fields, min(int(y.max()) + 1, kernels.LANES))
        self.totals = np.zeros((0, 2))
        self.pool = Pool(np.array(_POOL_PRIOR))
        self.width = 0
        self.make_room(y)

    def has_room(self, y: np.ndarray) -> bool:
        return int(y.max()) < self.width

    def make_room(self, y: np.ndarray) -> None:
        """Leaves some columns spare, so that not every new class changes the encoding."""
        classes = max(int(y.max()) + 1, 2)
        self.width = max(self.width, classes + classes // 4)

    def _add_lanes(self, classes: int) -> None:
        if (lanes := min(classes, kernels.LANES)) > self.table.shape[1]:
            self.table = np.pad(self.table, ((0, 0), (0, lanes - self.table.shape[1]), (0, 0)))

    def scores(self, tokens: Tokens, y: np.ndarray = _UNLABELLED) -> np.ndarray:
        """Log-odds by row, class and member of the pool. It learns `y`, if given."""
        out = np.zeros((len(tokens.bounds) - 1, len(self.totals), len(_POOL_PRIOR)), np.float32)
        kernels.score_classes(self.table, self.totals, tokens, y, out)
        return out

    def _columns(self, tokens: Tokens) -> np.ndarray:
        return self._pooled(self.scores(tokens))

    def _learn(self, tokens: Tokens, y: np.ndarray) -> np.ndarray:
        if (new := int(y.max()) + 1 - len(self.totals)) > 0:
            self._add_lanes(len(self.totals) + new)
            self.totals = np.pad(self.totals, ((0, new), (0, 0)))
        if self.totals[:, 0].sum() >= _HALVING_ROWS:
            self.totals /= 2
            kernels.halve_counts(self.table)
        scores = self.scores(tokens, y.astype(np.int64))
        columns = self._pooled(scores)
        self.pool.learn(scores.reshape(len(y), -1), y)
        return columns

    def _pooled(self, scores: np.ndarray) -> np.ndarray:
        out = np.zeros((len(scores), self.width), np.float32)
        out[:, : len(self.totals)] = _HEIGHT * np.sqrt(self.pool.combine(scores.reshape(len(scores), -1)))
        return out


class NumberModel(SparseModel, stored_as="sparse-number-model"):
    """Linear regression. Its one column estimates the target, scaled as any number of the encoding is."""

    def __init__(self, fields: SparseFields, y: np.ndarray) -> None:
        super().__init__(fields, 1)
        self.width = 1
        unit, centre, scale = numbers.fit_column(np.sort(y.astype(np.float64)))
        self.scaling = np.array([[unit], [centre], [1 / (scale or 1.0)]])

    def _columns(self, tokens: Tokens) -> np.ndarray:
        return self._estimate(tokens, np.empty(0, np.float32))

    def _learn(self, tokens: Tokens, y: np.ndarray) -> np.ndarray:
        scaled = np.zeros((len(y), 1), np.float32)
        unit, centre, gain = self.scaling
        numbers.scale(y.astype(np.float64).reshape(-1, 1), np.zeros(1, np.int64), unit, centre, gain, scaled)
        return self._estimate(tokens, scaled.ravel())

    def _estimate(self, tokens: Tokens, y: np.ndarray) -> np.ndarray:
        out = np.zeros(len(tokens.bounds) - 1, np.float32)
        kernels.score_numbers(self.table, tokens, y, out)
        return np.clip(out, -numbers.FAR, numbers.FAR)[:, None]
