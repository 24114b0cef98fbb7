"""A heavy-tailed Gaussian for each class, on the most relevant columns."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from driftmill.learners.auto.window import Window
from driftmill.state import Stateful

_COLUMNS = 40
_CELLS = 60_000
"""In all covariances together. With many classes each gets fewer columns."""
_FREEDOM = 40
"""Degrees of freedom of the Student distribution that stands in for each Gaussian."""
_TEMPERATURE = 2


class Gaussians(Stateful, stored_as="gaussians"):
    def __init__(self, window: Window, relevance: np.ndarray, n_classes: int) -> None:
        self.made_at = window.added
        self.used = np.argsort(-relevance, kind="stable")[: min(_COLUMNS, int(np.sqrt(_CELLS / n_classes)))]
        width, counts = len(self.used), np.bincount(window.classes, minlength=n_classes)
        grouped = window.columns[self.used].take(np.argsort(window.classes, kind="stable"), axis=1)
        means, scatters = np.zeros((n_classes, width)), np.zeros((n_classes, width, width))
        for index, end in enumerate(counts.cumsum()):
            members = grouped[:, end - counts[index] : end]
            means[index] = mean = members.sum(axis=1) / max(int(counts[index]), 1)
            members -= mean[:, None]
            scatters[index] = members @ members.T
        roots = np.array(
            [dtrtri(each, lower=True)[0] for each in np.linalg.cholesky(_shrunk(scatters, counts))]
        )
        self.whiten = roots.reshape(-1, width).astype(np.float32)
        self.centres = (roots @ means[:, :, None]).reshape(-1, 1).astype(np.float32)
        heights = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1) + np.log(counts + 1e-30)
        self.heights = heights[:, None].astype(np.float32)

    def is_stale(self, window: Window) -> bool:
        return window.added - self.made_at >= window.count / 3

    def score(self, x: np.ndarray, out: np.ndarray) -> None:
        """Writes log-odds by class and row. A class that is newer than the fit gets the lowest."""
        width, known = len(self.used), len(self.heights)
        away = self.whiten @ x.take(self.used, axis=1).T
        away -= self.centres
        squares = np.square(away, out=away).reshape(known, width, len(x)).sum(axis=1)
        out[:known] = (self.heights - (width + _FREEDOM) / 2 * np.log(1 + squares / _FREEDOM)) / _TEMPERATURE
        out[known:] = out[:known].min(axis=0)


def _shrunk(scatters: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Covariances that lean on their own diagonal and on the pooled one, the more the fewer the rows."""
    width, rows = scatters.shape[1], counts[:, None, None]
    eye = np.eye(width)
    pooled = (scatters.sum(axis=0) + width / 2 * eye) / (counts.sum() + width) + 0.003 * eye
    own = scatters * np.maximum(rows / (rows + 2 * width), eye)
    return (own + width / 4 * pooled) / (rows + width / 4) + 0.02 * pooled
