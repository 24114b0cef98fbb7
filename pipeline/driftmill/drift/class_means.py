"""Compares where the classes lie in the newest labelled rows and in those before them."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtri

_MOST_COLUMNS = 48
_LEAST_ROWS = 8
_CHANCE = 1e-4
_RIDGE = 1e-3


def field_moves(x: np.ndarray, classes: np.ndarray, since: int, fields: list[str]) -> dict[str, float]:
    """The fields in which the classes' means moved most in the last `since` rows, and how far."""
    moves = np.zeros(x.shape[1])
    for new, old in _sides(x, classes, since):
        # A new class is set against all the earlier rows.
        if len(old := old if len(old) else x[:-since]):
            moves += _move(new, old) ** 2
    moves /= x.var(axis=0) + 1e-6
    order = np.argsort(moves, kind="stable")
    return {fields[column]: float(moves[column]) for column in order if moves[column] >= moves.max() / 4}


def have_moved(x: np.ndarray, classes: np.ndarray, since: int) -> bool:
    """Whether the means moved by more than chance explains, and by far more than in the stretch before."""
    # A row repeated back to back is evidence only once.
    fresh = np.r_[True, (x[1:] != x[:-1]).any(axis=1) | (classes[1:] != classes[:-1])]
    x, classes, since = x[fresh], classes[fresh], int(fresh[-since:].sum())
    if not 0 < since < len(x):
        return False
    x = x[:, np.argsort(-x.var(axis=0), kind="stable")[:_MOST_COLUMNS]].astype(np.float64)
    statistic, freedom = _hotelling(x, classes, since)
    if not freedom or statistic < chdtri(freedom, _CHANCE):
        return False
    earlier, earlier_freedom = _hotelling(x[:-since], classes[:-since], min(since, (len(x) - since) // 2))
    return bool(statistic > chdtri(freedom, _CHANCE) * earlier / (1.4 * max(earlier_freedom, 1)))


def _hotelling(x: np.ndarray, classes: np.ndarray, since: int) -> tuple[float, int]:
    """A chi-squared statistic and its degrees of freedom, summed over the classes."""
    statistic, freedom = 0.0, 0
    for new, old in _sides(x, classes, since):
        if min(len(new), len(old)) >= _LEAST_ROWS:
            centred = np.vstack([new, old])
            centred -= centred.mean(axis=0)
            covariance, move = centred.T @ centred / len(centred), _move(new, old)
            inverse = np.linalg.inv(covariance + _RIDGE * np.eye(len(move)))
            statistic += float(move @ inverse @ move)
            freedom += round(float((inverse * covariance).sum()))
    return statistic, freedom


def _sides(x: np.ndarray, classes: np.ndarray, since: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each class of the last `since` rows, its rows among them and before them."""
    is_new = np.arange(len(x)) >= len(x) - since
    for group in np.unique(classes[is_new]):
        yield x[is_new & (classes == group)], x[~is_new & (classes == group)]


def _move(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """The difference of means, scaled so that by chance it varies as much as a single row."""
    return (new.mean(axis=0) - old.mean(axis=0)) * np.sqrt(len(new) * len(old) / (len(new) + len(old)))
