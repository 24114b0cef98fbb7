"""Distances between encoded rows."""

import numpy as np


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    squared = a @ (-2 * b).T
    squared += np.square(a).sum(axis=1)[:, None]
    squared += np.square(b).sum(axis=1)
    return np.maximum(squared, 0, out=squared)


def nearest(x: np.ndarray, to: np.ndarray) -> np.ndarray:
    """For each row of `x`, the position of the nearest row of `to`."""
    return squared_distances(x, to).argmin(axis=1)


def remoteness(x: np.ndarray, to: np.ndarray) -> np.ndarray:
    """For each row of `x`, the squared distance to the nearest row of `to`; 0 if there is none."""
    return squared_distances(x, to).min(axis=1) if len(to) else np.zeros(len(x))
