"""The similarity projection: a Gaussian-kernel map under which the rows of a class lie together."""

import numpy as np
from scipy.linalg import cholesky, eigh
from scipy.linalg.lapack import dtrtri

from driftmill.state import Stateful

_LANDMARKS = 300
_JITTER = 1e-3
_RIDGES = np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10])
_SIMILARITY_WIDTH = 0.5
_STEPS, _STEP_ROWS, _RATE = 50, 128, 0.003
_MOMENTUM, _SMOOTHING = 0.9, 0.999
_FAINTEST = 30.0
"""Similarities stop at exp(-30), which keeps slow subnormal numbers out of BLAS."""


class Projection(Stateful, stored_as="projection"):
    """Maps a row to one coordinate for each of `classes`: near 1 for its own, near 0 for the others."""

    def __init__(self, x: np.ndarray, y: np.ndarray, classes: int, rng: np.random.Generator) -> None:
        self.landmarks = x[rng.permutation(len(x))[:_LANDMARKS]]
        exact = self.landmarks.astype(np.float64)
        # The summed variance is half the mean squared distance between two landmarks.
        self.width = max(float(exact.var(axis=0).sum()), 1e-3)
        gram = similarities(exact, exact, self.width) + _JITTER * np.eye(len(exact))
        whitening = dtrtri(cholesky(gram, check_finite=False))[0].astype(np.float32)
        features = similarities(x, self.landmarks, self.width) @ whitening
        centre, one_hot = features.mean(axis=0), np.eye(classes, dtype=np.float32)[y]
        features -= centre
        weights = _descend(features, y, _ridge_start(features, one_hot), rng)
        self.weights = whitening @ weights
        self.offsets = one_hot.mean(axis=0) - centre @ weights

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return similarities(x, self.landmarks, self.width) @ self.weights + self.offsets


def similarities(a: np.ndarray, b: np.ndarray, width: float) -> np.ndarray:
    """exp(-‖a - b‖² / width) for every pair of rows."""
    exponent = a @ (b.T * (2 / width))
    exponent -= np.einsum("ij,ij->i", a, a)[:, None] / width
    exponent -= np.einsum("ij,ij->i", b, b) / width
    return np.exp(np.clip(exponent, -_FAINTEST, 0, out=exponent), out=exponent)


def similarity_gradient(points: np.ndarray, y: np.ndarray) -> np.ndarray:
    """By the points, of the weighted squared gap between their similarities and their one-hot labels'."""
    same = (y[:, None] == y).astype(points.dtype)
    across, far = 1 / max(points.shape[1] - 1, 1), float(np.exp(-2 / _SIMILARITY_WIDTH))
    importance = across + (1 - across) * same
    actual = similarities(points, points, _SIMILARITY_WIDTH)
    pull = importance * (actual - far - (1 - far) * same) * actual
    scale = -4 / (_SIMILARITY_WIDTH * importance.sum())
    return scale * (pull.sum(axis=1, keepdims=True) * points - pull @ points)


def _ridge_start(features: np.ndarray, one_hot: np.ndarray) -> np.ndarray:
    """Ridge regression onto the labels. Generalised cross-validation stiffens it when they are noisy."""
    targets = one_hot - one_hot.mean(axis=0)
    values, vectors = eigh(features.T @ features, driver="evd", check_finite=False)
    values = np.maximum(values, 0)
    rotated = vectors.T @ (features.T @ targets)
    shrunk = values + _RIDGES[:, None]
    explained = (shrunk + _RIDGES[:, None]) / shrunk**2 @ np.square(rotated).sum(axis=1)
    freedom = np.maximum(len(features) - 1 - (values / shrunk).sum(axis=1), 1e-3)
    best = ((np.square(targets).sum() - explained) / freedom**2).argmin()
    return vectors @ (rotated / shrunk[best, :, None]).astype(np.float32)


def _descend(
    features: np.ndarray, y: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Adam on the similarity loss, over random rows."""
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    for step, rows in enumerate(rng.integers(len(y), size=(_STEPS, min(_STEP_ROWS, len(y)))), start=1):
        some = features[rows]
        gradient = some.T @ similarity_gradient(some @ weights, y[rows])
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _SMOOTHING) * (gradient * gradient - square)
        rate = _RATE * (1 - _SMOOTHING**step) ** 0.5 / (1 - _MOMENTUM**step)
        weights = weights - rate * mean / (np.sqrt(square) + 1e-8)
    return weights
