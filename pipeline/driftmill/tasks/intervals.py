"""Prediction intervals by adaptive conformal inference (Gibbs and Candès, 2021)."""

import numpy as np

from driftmill.learners.target_scale import LARGEST
from driftmill.state import Stateful

COVERAGE = 0.9
_MISS = 1 - COVERAGE
_KEPT_ERRORS = 1000
_LEAST_ERRORS = 20
_UNIT_ERRORS = 200
_FARTHEST = 1e6
_REACH = 10.0
_BAND_ERRORS, _MOST_BANDS = 80, 6
_STEP = 0.004
"""How far one label moves the level."""
_LEAST_LEVEL, _MOST_LEVEL = -0.4, 0.6
_LAST_QUANTILE = 0.02
"""A lower level stretches the interval rather than reach for the extreme errors, which may be wild."""
_STRETCH = 8.0


class Intervals(Stateful, stored_as="intervals"):
    """An interval spans the middle of recent errors, scaled to how large errors are near that prediction.

    `level` is the share of those errors that it leaves out. It falls with each miss and rises with each hit.
    """

    def __init__(self) -> None:
        self.level = _MISS
        self.newest_sizes = np.zeros(0)
        self.unit = 1.0
        """The size of the newest errors, so that a change in that is soon followed."""
        self.predictions, self.errors = np.zeros(0), np.zeros(0)
        """Each error is in the unit of its time."""
        self.first_labels = np.zeros(0)
        """Their spread stands in until there are errors."""
        self.centres, self.sizes = np.zeros(1), np.ones(1)
        """The usual size of an error, at a few predictions."""
        self.ends = np.zeros(2)
        """As multiples of that size."""
        self.reach = 0.0
        """No end is further than this from its prediction, however the unit has swung."""

    def around(self, predictions: np.ndarray) -> np.ndarray:
        """A row for each prediction: the low end and the high."""
        if len(self.errors) < _LEAST_ERRORS and len(self.first_labels):
            low, high = _tails(self.first_labels, _MISS)
            return np.column_stack([np.minimum(predictions, low), np.maximum(predictions, high)])
        return predictions[:, None] + np.clip(
            self._size(predictions)[:, None] * self.ends, -self.reach, self.reach
        )

    def note_labels(self, labels: np.ndarray) -> None:
        if len(self.errors) < _LEAST_ERRORS:
            self.first_labels = np.append(self.first_labels, labels)[-_KEPT_ERRORS:]

    def learn(
        self, labels: np.ndarray, predictions: np.ndarray, missed: np.ndarray, levels: np.ndarray
    ) -> None:
        """Takes a fair sample of predictions as they were sent, each with the level that then held."""
        # Each step starts from the level that made the interval. Were it from the present one, late labels
        # would go on correcting what is already corrected, and the level would swing.
        aim = float(np.mean(levels + _MISS - missed))
        level = aim + (self.level - aim) * (1 - _STEP) ** len(labels)
        self.level = min(max(level, _LEAST_LEVEL), _MOST_LEVEL)
        self.predictions = np.append(self.predictions, predictions)[-_KEPT_ERRORS:]
        self.errors = np.append(self.errors, self._in_units(labels - predictions))[-_KEPT_ERRORS:]
        self._fit_sizes()
        low, high = _tails(self.errors / self._size(self.predictions), max(self.level, _LAST_QUANTILE))
        stretch = np.exp(_STRETCH * max(_LAST_QUANTILE - self.level, 0.0))
        self.ends = self.unit * stretch * np.array([min(low, 0.0), max(high, 0.0)])
        large = float(np.sort(self.newest_sizes)[len(self.newest_sizes) * 19 // 20])
        self.reach = min(_REACH * float(stretch) * large, LARGEST)

    def _in_units(self, errors: np.ndarray) -> np.ndarray:
        self.newest_sizes = np.append(self.newest_sizes, np.abs(errors))[-max(_UNIT_ERRORS, len(errors)) :]
        self.unit = float(_tamed_mean(self.newest_sizes)) or self.unit
        return np.clip(errors, -_FARTHEST * self.unit, _FARTHEST * self.unit) / self.unit

    def _size(self, predictions: np.ndarray) -> np.ndarray:
        return np.interp(predictions, self.centres, self.sizes)

    def _fit_sizes(self) -> None:
        bands = min(max(len(self.errors) // _BAND_ERRORS, 1), _MOST_BANDS)
        order = np.argsort(self.predictions, kind="stable")[len(self.errors) % bands :].reshape(bands, -1)
        self.centres = self.predictions[order[:, order.shape[1] // 2]]
        sizes = _tamed_mean(np.abs(self.errors[order]))
        self.sizes = np.maximum(sizes, 0.01 * sizes.max() or 1.0)


def _tamed_mean(sizes: np.ndarray) -> np.ndarray:
    """Along the last axis, without the largest twentieth, which may be wild."""
    kept = max(sizes.shape[-1] * 19 // 20, 1)
    return (np.sort(sizes)[..., :kept] / kept).sum(axis=-1)


def _tails(values: np.ndarray, level: float) -> tuple[float, float]:
    """Order statistics beyond which a new value falls with a chance of at most about `level`."""
    ordered, cut = np.sort(values), max(round(level / 2 * (len(values) + 1)) - 1, 0)
    return float(ordered[cut]), float(ordered[-1 - cut])
