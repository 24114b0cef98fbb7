"""Searches unlabelled rows for a minority class with a self-organising map, in waves of requests."""

import numpy as np

from driftmill.learners.feature_samples.geometry import nearest, remoteness, squared_distances
from driftmill.rows import Batch, as_text
from driftmill.state import Stateful

QUANTILES = (0.75, 0.5, 0.25, 0.0)
ENOUGH_FOUND = 10
PATIENCE_ROWS = 5000
"""Records after which the answers to a wave are no longer waited for."""
_SIDE = 8
_GRID = np.indices((_SIDE, _SIDE), np.float32).reshape(2, -1).T
_GRID_DISTANCES = squared_distances(_GRID, _GRID).astype(np.float64)


def train_map(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The nodes of a batch map."""
    nodes = x[rng.integers(len(x), size=len(_GRID))]
    for width in np.geomspace(4, 0.5, 10):
        pull = np.exp(-_GRID_DISTANCES / (2 * width**2))[:, nearest(x, nodes)]
        nodes = (np.maximum(pull / pull.sum(axis=1, keepdims=True), 1e-20)).astype(np.float32) @ x
    return nodes


class Search(Stateful, stored_as="search"):
    """Asks for one row of each node above a threshold of novelty, then around the minority rows found.

    The threshold falls until enough are found or the labels are spent. Nothing here waits: while answers
    are out, `advance` asks for nothing.
    """

    def __init__(
        self, batch: Batch, x: np.ndarray, known: np.ndarray, labels: int, rng: np.random.Generator
    ) -> None:
        self.batch, self.x, self.labels_left = batch, x, labels
        nodes = train_map(x, rng)
        distances = squared_distances(x, nodes)
        home = distances.argmin(axis=1)
        occupied = np.unique(home)
        envoys = np.where(home[:, None] == occupied, distances[:, occupied], np.inf).argmin(axis=0)
        novelty = remoteness(nodes[occupied], known)
        order = np.argsort(-novelty, kind="stable")
        self.envoys = envoys[order]
        """Each node's nearest member, the most novel node first."""
        self.thresholds = [int((novelty >= level).sum()) for level in np.quantile(novelty, QUANTILES)]
        """How many nodes lie above each threshold still to come."""
        self.is_asked = np.zeros(len(x), bool)
        self.open: dict[str, int] = {}
        """The position of each row whose answer is out."""
        self.found: list[int] = []
        self.patience = 0
        self.is_over = False

    def hear(self, ids: np.ndarray, rare: np.ndarray) -> None:
        for row_id, is_rare in zip(ids.tolist(), rare.tolist(), strict=True):
            position = self.open.pop(as_text(row_id), None)
            if position is not None and is_rare:
                self.found.append(position)

    def advance(self, records: int, most: int) -> Batch:
        """Takes note that more records have passed, and returns the next wave, of at most `most` rows."""
        self.patience -= records
        if self.open and self.patience > 0:
            return self.batch[:0]
        wave = self._next_wave()[: self.labels_left]
        self.is_over = not len(wave)
        wave = wave[: max(most, 0)]
        if len(wave):
            self.is_asked[wave] = True
            self.labels_left -= len(wave)
            self.open = dict(zip(map(as_text, self.batch.ids[wave].tolist()), wave.tolist(), strict=True))
            self.patience = PATIENCE_ROWS
        return self.batch[wave]

    def _next_wave(self) -> np.ndarray:
        while self.thresholds:
            envoys = self.envoys[: self.thresholds[0]]
            if len(envoys := envoys[~self.is_asked[envoys]]):
                return envoys
            if len(self.found) >= ENOUGH_FOUND:
                break
            if self.found:
                unasked = np.flatnonzero(~self.is_asked)
                closest = np.argsort(remoteness(self.x[unasked], self.x[self.found]), kind="stable")
                return unasked[closest[: ENOUGH_FOUND - len(self.found)]]
            self.thresholds.pop(0)
        return np.empty(0, np.int64)
