"""Plane-Gaussian nodes on random planes."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from driftmill.learners.classifier import Classifier


class RandPG(Classifier):
    def __init__(self, nodes: int = 200, forgetting: float = 0.999, random_state: int = 0) -> None:
        self.nodes = nodes
        self.forgetting = forgetting
        self.random_state = random_state

    def _hidden(self, x: np.ndarray) -> np.ndarray:
        return np.exp(-np.square(x @ self.planes_ - self.offsets_))

    def rebuild(self, x: np.ndarray, y: np.ndarray) -> None:
        planes = self.rng_.standard_normal((x.shape[1], self.nodes), np.float32)
        offsets = (x[self.rng_.integers(len(x), size=self.nodes)] * planes.T).sum(axis=1)
        widths = np.maximum(2 * np.sqrt(np.square(x @ planes - offsets).mean(axis=0)), 0.1)
        self.planes_, self.offsets_ = planes / widths, offsets / widths
        self.gram_ = np.zeros((self.nodes, self.nodes))
        self.cross_ = np.zeros((self.nodes, 0))
        self.update(x, y, self._hidden(x))

    def update(self, x: np.ndarray, y: np.ndarray, work: np.ndarray) -> None:
        hidden, decay = work.astype(np.float64), self.forgetting ** (len(x) / 100)
        cross = np.pad(self.cross_, ((0, 0), (0, self.n_classes_ - self.cross_.shape[1])))
        self.gram_ = decay * self.gram_ + hidden.T @ hidden
        self.cross_ = decay * cross + hidden.T @ np.eye(self.n_classes_)[y]
        factor = cho_factor(self.gram_ + 0.05 * np.eye(self.nodes), check_finite=False)
        self.weights_ = cho_solve(factor, self.cross_, check_finite=False).astype(np.float32)

    def estimate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = self._hidden(x)
        return softmax(8 * (hidden @ self.weights_), axis=1), hidden
