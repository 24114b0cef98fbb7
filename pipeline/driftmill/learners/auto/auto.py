"""The default classifier."""

import numpy as np

from driftmill.learners.auto import neighbours
from driftmill.learners.auto.forest import Forest
from driftmill.learners.auto.gaussians import Gaussians
from driftmill.learners.auto.pool import Pool
from driftmill.learners.auto.window import Window
from driftmill.learners.classifier import Classifier

_PRIOR = np.array([0.6, 0.1, 0.0, 0.0, 0.25, 0.2, 0.0, 0.0, 0.0])
_SPANS = np.array([10.0, 100.0, 3000.0])
FLOOR = 0.02


class Auto(Classifier):
    def __init__(self, balanced: bool = False, random_state: int = 0) -> None:
        self.balanced = balanced
        self.random_state = random_state

    def rebuild(self, x: np.ndarray, y: np.ndarray) -> None:
        if not hasattr(self, "pool_"):
            self.pool_ = Pool(_PRIOR)
        self.window_ = Window(x.shape[1], 5000)
        self.forest_ = Forest(x.shape[1], self.rng_)
        self.shares_ = np.zeros((len(_SPANS), 0))
        self.stale_ = 0
        self._absorb(x, y)

    def update(self, x: np.ndarray, y: np.ndarray, work: np.ndarray) -> None:
        self.pool_.learn(np.ascontiguousarray(work).reshape(len(x), len(_PRIOR), -1), y)
        self._absorb(np.ascontiguousarray(x), y)

    def _absorb(self, x: np.ndarray, y: np.ndarray) -> None:
        window = self.window_
        if (kept := window.make_room(len(x))) is not None:
            self.forest_.renumber(kept)
        window.append(x, y)
        self.forest_.learn(x, window, self.n_classes_)
        self.stale_ += len(x)
        if self.stale_ >= window.count / 6:
            self.gaussians_, self.stale_ = Gaussians(window, self.forest_.relevance, self.n_classes_), 0
        fade = np.exp(-np.arange(len(y), -1, -1) / _SPANS[:, None])
        shares = np.array([np.bincount(y, weights[1:], self.n_classes_) for weights in fade])
        shares[:, : self.shares_.shape[1]] += self.shares_ * fade[:, :1]
        self.shares_ = shares

    def estimate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        classes = self.n_classes_
        votes = np.concatenate(
            [
                self.forest_.vote(x, self.window_, classes),
                neighbours.vote(x, self.window_, self.forest_.relevance, classes),
                self.gaussians_.vote(x, classes),
                np.broadcast_to(self.shares_.astype(np.float32), (len(x), *self.shares_.shape)),
            ],
            axis=1,
        )
        evidence = np.log(votes / (votes.sum(axis=2, keepdims=True) + 1e-20) + FLOOR)
        return self.pool_.combine(evidence), evidence.reshape(len(x), -1)
