"""Three experts on one layer of features: the columns themselves, and Gaussians about random planes."""

import numpy as np
from numba import njit
from scipy.linalg.lapack import dpotri

from driftmill.learners.auto.perceptron import Perceptron
from driftmill.learners.auto.window import Window
from driftmill.learners.networks.kernels import gaussian
from driftmill.learners.networks.output import OutputLayer
from driftmill.learners.networks.planes import random_planes
from driftmill.state import Stateful

_PLANES = 96
_WIDTH = 2.0
_PLANE_RATE = 0.1
_RIDGE = 0.5
_FORGETTING = 1 - 1e-4
_SHARPNESS = 5
"""Turns least-squares scores into log-odds."""
_LINEAR_COLUMNS = 256
_SAMPLE = 1000
_STEP = 5000


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def descend(weights: np.ndarray, features: np.ndarray, steps: np.ndarray, y: np.ndarray, rate: float) -> None:
    """A step down the softmax loss for each row in turn, shortened for rows that lie far out."""
    proba = np.zeros(len(weights))
    for row in range(len(y)):
        reach, top, total = np.float32(0), -1e30, 0.0
        for column in range(features.shape[1]):
            reach += features[row, column] * steps[row, column]
        for kind in range(len(weights)):
            score = np.float32(0)
            for column in range(features.shape[1]):
                score += weights[kind, column] * features[row, column]
            proba[kind], top = score, max(top, float(score))
        for kind in range(len(weights)):
            proba[kind] = np.exp(max(proba[kind] - top, -30.0))
            total += proba[kind]
        for kind in range(len(weights)):
            error = (kind == y[row]) - proba[kind] / total
            if abs(error) > 1e-4:
                pull = np.float32(error * rate / (1 + rate * abs(reach) / 4))
                for column in range(features.shape[1]):
                    weights[kind, column] += pull * steps[row, column]


class Tracker(Stateful, stored_as="tracker"):
    """Softmax regression at a constant rate, so that it follows a boundary as it moves."""

    def __init__(self, width: int, rate: float) -> None:
        self.rate = rate
        self.weights = np.zeros((0, width), np.float32)
        self.whitener = np.eye(width, dtype=np.float32)

    def whiten(self, sample: np.ndarray) -> None:
        """Steps go through the inverse of the features' moments, so correlated ones do not slow them."""
        rows, width = sample.shape
        moments = sample.T @ sample / rows + (0.05 + width / rows) * np.eye(width)
        lower = dpotri(np.linalg.cholesky(moments), lower=True)[0]
        self.whitener = np.ascontiguousarray(lower + np.tril(lower, -1).T, np.float32)

    def learn(self, features: np.ndarray, y: np.ndarray, n_classes: int) -> None:
        if extra := n_classes - len(self.weights):
            self.weights = np.pad(self.weights, ((0, extra), (0, 0)))
        descend(self.weights, np.ascontiguousarray(features), features @ self.whitener, y, self.rate)


class PlaneExperts(Stateful, stored_as="plane-experts", version=2):
    """Ridge regression with a long memory, a perceptron on the linear terms, and a tracker on all features.

    In a model from version 0.1, a second tracker has the perceptron's place until the next rebuild.
    """

    def __init__(
        self, window: Window, relevance: np.ndarray, rng: np.random.Generator, perceptron: Perceptron
    ) -> None:
        self.used = np.argsort(-relevance, kind="stable")[:_LINEAR_COLUMNS]
        emphasis = np.tile(relevance, (_PLANES, 1))
        # Half the planes see only a few columns each, which suits a class that rests on few.
        emphasis[::2] *= 1e-6 + (rng.random((_PLANES // 2, len(relevance))) < 3 * relevance)
        sample = window.sample(_SAMPLE)
        normals, self.offsets = random_planes(sample, _PLANES, rng, emphasis).in_widths(sample, _WIDTH)
        self.normals = np.ascontiguousarray(normals)
        linear = len(self.used) + 1
        self.ridge = OutputLayer(linear + _PLANES, _RIDGE, _FORGETTING)
        self.perceptron: Perceptron | None = perceptron
        self.trackers = [Tracker(linear + _PLANES, _PLANE_RATE)]
        self._whiten(window)

    def learn(self, x: np.ndarray, y: np.ndarray, window: Window, n_classes: int) -> None:
        if window.added - self.whitened_at >= window.count / 2:
            self._whiten(window)
        for start in range(0, len(x), _STEP):
            features, classes = self._features(x[start : start + _STEP]), y[start : start + _STEP]
            for tracker in self.trackers:
                tracker.learn(features[:, : len(tracker.whitener)], classes, n_classes)
            self.ridge.add(features, classes, n_classes)
        if self.perceptron:
            self.perceptron.learn(min(len(x), window.count), window, n_classes)
        if self.ridge.is_stale() or self.ridge.weights.shape[1] < n_classes:
            self.ridge.solve()

    def score(self, x: np.ndarray, out: np.ndarray) -> None:
        """Writes log-odds by expert, class and row."""
        features = self._features(x)
        out[0] = _SHARPNESS * self.ridge.scores(features).T
        if self.perceptron:
            self.perceptron.score(x, out[1])
        for tracker, scores in zip(self.trackers, out[-len(self.trackers) :], strict=True):
            np.matmul(tracker.weights, features.T[: len(tracker.whitener)], out=scores)

    def _whiten(self, window: Window) -> None:
        self.whitened_at = window.added
        sample = self._features(window.sample(_SAMPLE))
        for tracker in self.trackers:
            tracker.whiten(sample[:, : len(tracker.whitener)])

    def _features(self, x: np.ndarray) -> np.ndarray:
        """The linear terms, a constant, and the planes' Gaussians at a height of 2."""
        hidden = (x @ self.normals).astype(np.float32, copy=False)
        gaussian(hidden, self.offsets)
        hidden *= 2
        return np.concatenate([x.take(self.used, axis=1), np.ones((len(x), 1), np.float32), hidden], axis=1)
