"""Randomised trees that learn each row at once, and are regrown in turn."""

import numpy as np

from driftmill.learners.auto import trees
from driftmill.learners.auto.window import Window
from driftmill.state import Stateful

TREES = 32
EXPERTS = 2
TRIES = 1.0
POWER = 0.5
_DRAWS = 2048


class Forest(Stateful):
    def __init__(self, width: int, rng: np.random.Generator) -> None:
        self.nodes = np.zeros((TREES, 0, 4), np.int32)
        self.sizes = np.zeros(TREES, np.int64)
        self.older = np.zeros((TREES, 0), np.int32)
        self.seed = rng.integers(1 << 63, size=1, dtype=np.uint64)
        self.gains = np.zeros(width)
        self.relevance = np.full(width, 1 / width)
        self.turn = 0
        self.owed = 0.0

    def renumber(self, kept: np.ndarray) -> None:
        places = np.full(self.older.shape[1], -1, np.int32)
        places[kept] = np.arange(len(kept))
        older = np.full_like(self.older, -1)
        trees.renumber(self.nodes, self.sizes, self.older, places, older)
        self.older = older

    def learn(self, x: np.ndarray, window: Window, n_classes: int) -> None:
        self.owed += len(x) * TREES / max(window.count, 1) if self.sizes.any() else 0
        while self.owed >= 1:
            self.sizes[self.turn] = 0
            self.turn, self.owed = (self.turn + 1) % TREES, self.owed - 1
        if self.older.shape[1] < len(window.classes):
            self.older = np.pad(self.older, ((0, 0), (0, len(window.classes) - self.older.shape[1])))
        needed = int(self.sizes.max()) + 16 * len(x) if self.sizes.any() else 2 * window.count
        if self.nodes.shape[1] < needed:
            self.nodes = np.pad(self.nodes, ((0, 0), (0, needed + 256 - self.nodes.shape[1]), (0, 0)))
        self.gains *= 1 - min(len(x) / window.count, 1) / 2
        draws = np.searchsorted(self.relevance.cumsum()[:-1], (np.arange(_DRAWS) + 0.5) / _DRAWS)
        trees.learn(
            self.nodes,
            self.sizes,
            self.older,
            x,
            window.columns,
            window.classes[: window.count],
            draws,
            int(TRIES * min(max(4, np.sqrt(len(self.gains))), 16)),
            self.seed,
            np.empty((4, window.count + 1), np.int32),
            np.zeros((6, max(n_classes, 64)), np.int32),
            self.gains,
        )
        relevance = (self.gains + 0.01 * self.gains.mean() + 1e-9) ** POWER
        self.relevance = relevance / relevance.sum()

    def vote(self, x: np.ndarray, window: Window, n_classes: int) -> np.ndarray:
        out = np.zeros((len(x), EXPERTS, n_classes), np.float32)
        scratch = np.empty((2, len(x) + 1), np.int32)
        trees.vote(self.nodes, self.older, x, window.classes[: window.count], scratch, out)
        return out
