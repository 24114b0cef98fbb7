"""A Gaussian for each class, on the most relevant columns."""

import numpy as np

from driftmill.learners.auto.window import Window
from driftmill.state import Stateful

_COLUMNS = 48
_OWN_SHAPES = 32


class Gaussians(Stateful):
    def __init__(self, window: Window, relevance: np.ndarray, n_classes: int) -> None:
        self.used = np.argsort(-relevance, kind="stable")[:_COLUMNS]
        y = window.classes[: window.count]
        x = window.columns[self.used, : window.count].T[np.argsort(y, kind="stable")]
        counts = np.bincount(y, minlength=n_classes)
        width = len(self.used)
        means = np.zeros((n_classes, width), np.float32)
        scatter = np.zeros((n_classes, width, width))
        for index, rows in enumerate(np.split(x, counts.cumsum()[:-1])):
            if len(rows):
                means[index] = rows.mean(axis=0)
                rows -= means[index]
                scatter[index] = rows.T @ rows
        eye = np.eye(width)
        pooled = (scatter.sum(axis=0) + width * eye * 0.5) / (len(y) + width) + 0.003 * eye
        n = counts[:, None, None]
        diagonal = scatter * eye
        trust = n / (n + 2 * width)
        shapes = (trust * scatter + (1 - trust) * diagonal + 0.25 * width * pooled) / (n + 0.25 * width) + 0.02 * pooled
        roots = np.linalg.inv(np.linalg.cholesky(shapes))
        self.whiten = np.ascontiguousarray(roots.reshape(-1, width).T, np.float32)
        self.centres = np.einsum("cij,cj->ci", roots, means).astype(np.float32).ravel()
        self.base = (np.log(np.einsum("cii->ci", roots)).sum(axis=1) + np.log(counts + 1e-9)).astype(np.float32)

    def vote(self, x: np.ndarray, n_classes: int) -> np.ndarray:
        width = len(self.used)
        z = (x[:, self.used] @ self.whiten - self.centres).reshape(len(x), -1, width)
        score = self.base - (width + 20) / 2 * np.log1p(np.einsum("rcj,rcj->rc", z, z) / 20)
        out = np.zeros((len(x), 1, n_classes), np.float32)
        out[:, 0, : score.shape[1]] = np.exp((score - score.max(axis=1, keepdims=True)) / 2)
        return out
