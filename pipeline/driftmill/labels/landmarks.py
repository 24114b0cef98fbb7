"""The rows last asked about, as points from which the novelty of new rows is measured."""

import numpy as np
from numba import njit

from driftmill.features.encoder import Encoder
from driftmill.learners.classifier import Classifier
from driftmill.rows import Rows
from driftmill.state import Stateful

LANDMARKS = 192
_FIRST_ROWS = 100


@njit(cache=True, nogil=True, fastmath=True)
def _nearest(x: np.ndarray, products: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """`products` has a row for each landmark, so that the inner loop runs over many rows at once."""
    gaps = np.full(len(x), np.float32(1e30))
    for landmark in range(len(norms)):
        for row in range(len(x)):
            gap = norms[landmark] - np.float32(2) * products[landmark, row]
            gaps[row] = gap if gap < gaps[row] else gaps[row]
    for row in range(len(x)):
        norm = np.float32(0)
        for column in range(x.shape[1]):
            norm += x[row, column] * x[row, column]
        # Less what rounding may have added, so that a copy of a landmark is at distance 0.
        gaps[row] = max(gaps[row] + np.float32(1 - 1e-5) * norm, np.float32(0))
    return gaps


@njit(cache=True, nogil=True, fastmath=True)
def _store(points: np.ndarray, norms: np.ndarray, added: int, x: np.ndarray, rows: np.ndarray) -> None:
    for offset, row in enumerate(rows):
        slot = (added + offset) % len(points)
        norms[slot] = 0
        for column in range(x.shape[1]):
            points[slot, column] = x[row, column]
            norms[slot] += x[row, column] * x[row, column]


class Landmarks(Stateful):
    def __init__(self) -> None:
        self.version = -1
        self.stand_in: Encoder | None = None
        """Encodes rows until the learner has had a label, and so an encoder."""
        self.stand_in_rows = 0
        self._clear(0)

    def encode(self, rows: Rows, x: np.ndarray, learner: Classifier) -> np.ndarray:
        """The rows in the landmarks' space. `x` is the learner's encoding of them, if it has one."""
        if learner._encoder is None:
            if self.stand_in is None or len(rows) >= 2 * self.stand_in_rows < _FIRST_ROWS:
                self.stand_in, self.stand_in_rows = Encoder(rows), len(rows)
                self._clear(self.stand_in.width)
            return self.stand_in.transform(rows)
        if self.version != learner._encoding_version:
            self.version, self.stand_in = learner._encoding_version, None
            self._clear(x.shape[1])
            known = learner._encoder.transform(learner._memory.recall()[0][-LANDMARKS:])
            self.add(known, np.arange(len(known)))
        return np.ascontiguousarray(x)

    def gaps(self, x: np.ndarray) -> np.ndarray:
        """Each row's squared distance to its nearest landmark; huge while there is none."""
        return _nearest(x, self.points[: self.added] @ x.T, self.norms[: self.added])

    def add(self, x: np.ndarray, rows: np.ndarray) -> None:
        _store(self.points, self.norms, self.added, x, rows)
        self.added += len(rows)

    def _clear(self, width: int) -> None:
        self.points = np.zeros((LANDMARKS, width), np.float32)
        self.norms = np.zeros(LANDMARKS, np.float32)
        self.added = 0
