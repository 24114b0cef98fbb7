"""Randomised regression trees that learn each row at once, and are regrown in turn."""

import numpy as np

from driftmill.learners.regression import trees
from driftmill.learners.regression.window import RingWindow
from driftmill.state import Stateful

TREES = 24
_WAVE = 6
"""Trees grown together at the start. Later waves favour the columns that earlier ones found useful."""
LIFE = 4000
"""Rows after which a tree is regrown, at most. The window must hold that many more than a tree starts on."""
_LEAST_GAIN = 0.1
"""As a share of the mean, so that every column goes on being tried."""
_DRAWS = (np.arange(2048) + 0.5) / 2048
_FRESH_ROWS = 50.0


class RegressionForest(Stateful, stored_as="regression-forest"):
    def __init__(self, window: RingWindow, depth: int, rng: np.random.Generator) -> None:
        width = len(window.columns)
        self.depth = depth
        """How many of the newest rows a tree starts on."""
        self.nodes = np.zeros((TREES, 0, 4), np.int32)
        self.sizes = np.zeros(TREES, np.int64)
        self.older = np.zeros((TREES, 0), np.int32)
        self.seed = rng.integers(1 << 63, size=1, dtype=np.uint64)
        self.tries = int(np.clip(2 * np.sqrt(width), 5, 30))
        self.gains = np.zeros(width)
        self.turns = 0.0
        """Trees regrown so far, and the share earned of the next."""
        for first in range(0, TREES, _WAVE):
            self._weigh_columns()
            self._grow(slice(first, first + _WAVE), np.zeros((0, width), np.float32), window)
        self._weigh_columns()

    def learn(self, x: np.ndarray, window: RingWindow) -> None:
        """Learns the rows that the window has just taken."""
        before = int(self.turns)
        self.turns += TREES * len(x) / min(LIFE, len(window))
        for turn in range(before, int(self.turns)):
            self.sizes[turn % TREES] = 0
            self.gains *= 1 - 2 / TREES
        self._grow(slice(None), x, window)
        if int(self.turns) > before:
            self._weigh_columns()

    def estimate(self, x: np.ndarray) -> np.ndarray:
        """Over the rows in its leaves: the mean target; then, favouring new rows, that and the mean miss."""
        target, fresh_target, fresh_miss, freshness = trees.average(self.nodes, self.older, x, self.values).T
        return np.array([target, fresh_target / freshness, fresh_miss / freshness])

    def _grow(self, which: slice, x: np.ndarray, window: RingWindow) -> None:
        places = len(window.misses)
        if self.older.shape[1] < places:
            self.older = np.pad(self.older, ((0, 0), (0, places - self.older.shape[1])))
        # A tree that does run out of nodes keeps larger leaves until there are more.
        room = max(int(self.sizes.max()), min(len(window), self.depth)) + 2 * len(x) + 16
        if self.nodes.shape[1] < room:
            self.nodes = np.pad(self.nodes, ((0, 0), (0, room * 9 // 8 - self.nodes.shape[1]), (0, 0)))
        targets = np.ascontiguousarray(window.targets[:, 0])
        scratch, centred = np.empty((4, places + 1), np.int32), np.empty(trees.SAMPLE, np.float32)
        work = trees.Work(
            window.columns, targets, self.draws, self.tries, self.seed, self.gains, scratch, centred
        )
        newest = window.places(np.arange(min(len(window), self.depth)))
        trees.learn(self.nodes[which], self.sizes[which], self.older[which], x, newest, work)
        # A place's age is found as an age's place is.
        freshness = (_FRESH_ROWS / (_FRESH_ROWS + window.places(np.arange(places)))).astype(np.float32)
        self.values = np.column_stack([targets, freshness * targets, freshness * window.misses, freshness])

    def _weigh_columns(self) -> None:
        relevance = np.sqrt(self.gains + _LEAST_GAIN * self.gains.mean() + 1e-9)
        self.relevance = relevance / relevance.sum()
        self.draws = np.searchsorted(self.relevance.cumsum()[:-1], _DRAWS)
