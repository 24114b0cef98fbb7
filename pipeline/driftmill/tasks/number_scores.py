"""Scores of numeric predictions. No square of a label is kept, so none overflows or underflows."""

import math
from collections.abc import Iterable

import numpy as np

from driftmill.events import Score

MEASURES = {
    "r2": "the share of the labels' variance that is explained",
    "mae": "the mean absolute error",
    "rmse": "the root mean squared error",
    "coverage": "the share of labels within their interval",
    "interval_width": "the mean width of the intervals",
}


def score_numbers(labels: np.ndarray, guesses: np.ndarray) -> Score:
    """`guesses` has three columns: the prediction, and the two ends of its interval."""
    if not len(labels):
        return Score()
    predicted, low, high = guesses.T
    errors, shares = np.abs(labels - predicted), np.full(len(labels), 1 / len(labels))
    covered = np.count_nonzero((low <= labels) & (labels <= high)) / len(labels)
    return _mixed(len(labels), shares, np.array([errors, errors, high - low, labels, 0 * labels]), covered)


def pool_scores(scores: Iterable[Score]) -> Score:
    """The score of all their rows together."""
    if not (parts := [part for part in scores if part.mae is not None]):
        return Score()
    counts = np.array([part.scored for part in parts])
    table = [[p.mae, p.rmse, p.interval_width, p.label_mean, p.label_deviation, p.coverage] for p in parts]
    shares, columns = counts / counts.sum(), np.array(table).T
    return _mixed(int(counts.sum()), shares, columns[:-1], min(float(shares @ columns[-1]), 1.0))


def _mixed(count: int, shares: np.ndarray, columns: np.ndarray, coverage: float) -> Score:
    maes, rmses, widths, means, deviations = columns
    mean = float(means[0] + shares @ (means - means[0]))
    rmse, deviation = (
        _root_mean_square(rmses, shares),
        _root_mean_square(np.hypot(deviations, means - mean), shares),
    )
    return Score(
        scored=count,
        r2=1 - min(rmse / deviation, 1e150) ** 2 if deviation else None,
        mae=float(shares @ maes),
        rmse=rmse,
        coverage=float(coverage),
        interval_width=float(shares @ widths),
        label_mean=mean,
        label_deviation=deviation,
    )


def _root_mean_square(sizes: np.ndarray, shares: np.ndarray) -> float:
    largest = float(sizes.max())
    return largest * math.sqrt(shares @ np.square(sizes / largest)) if largest else 0.0
