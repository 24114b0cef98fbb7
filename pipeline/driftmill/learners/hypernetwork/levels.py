"""Cuts that divide each variable into levels, and how much the levels say about the class."""

import numpy as np

from driftmill.learners.hypernetwork.kernels import LEVELS

_INFORMATION_BINS = 8
_EVEN_CHANCE = 0.5
"""What every variable gets on top of its information, whose mean is 1."""


def even_cuts(values: np.ndarray) -> np.ndarray:
    """Levels of equal width between each column's extremes."""
    low, high = values.min(axis=0), values.max(axis=0)
    cuts = np.linspace(low, high, LEVELS + 1, axis=1, dtype=np.float32)[:, 1:-1]
    return np.ascontiguousarray(cuts)


def rank_cuts(values: np.ndarray) -> np.ndarray:
    """Levels by mid-rank, so that tied values share one. A cut lies halfway between two values."""
    cuts = np.empty((values.shape[1], LEVELS - 1), np.float32)
    for variable, column in enumerate(values.T):
        distinct, counts = np.unique(column, return_counts=True)
        levels = LEVELS * (2 * np.cumsum(counts) - counts) // (2 * len(column))
        between = np.maximum((distinct[:-1] + distinct[1:]) / 2, np.nextafter(distinct[:-1], np.inf))
        cuts[variable] = np.r_[-np.inf, between, np.inf][np.searchsorted(levels, np.arange(1, LEVELS))]
    return cuts


def variable_chances(levels: np.ndarray, y: np.ndarray, classes: int) -> np.ndarray:
    """The chance of each variable to join an edge, from its mutual information with the class."""
    information = np.empty(levels.shape[1])
    for variable, column in enumerate(levels.T):
        bins = column.astype(np.int64) * _INFORMATION_BINS // LEVELS
        cells = np.bincount(bins * classes + y, minlength=_INFORMATION_BINS * classes)
        joint = cells.reshape(_INFORMATION_BINS, classes) / len(y)
        independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
        seen = joint > 0
        information[variable] = max(joint[seen] @ np.log(joint[seen] / independent[seen]), 0)
    chances = information / (information.mean() or 1.0) + _EVEN_CHANCE
    return chances / chances.sum()
