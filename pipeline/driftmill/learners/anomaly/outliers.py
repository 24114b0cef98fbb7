"""How odd a row is beside a fixed sample of rows."""

from dataclasses import dataclass

import numpy as np

from driftmill.learners.anomaly.kernels import log_measures, nearest_in_groups, soft_maximum
from driftmill.learners.anomaly.profile import Departures, Profile
from driftmill.rows import Rows
from driftmill.state import Stateful

_DRAWS = 16
_DRAWN_ROWS = 32
_ORDINARY_SHARE = 0.9
_SCALING_SHARE = 0.8
"""The shares of the sample, least odd first, that rows are drawn from and that set each number's unit."""
_SUM_HANDICAP = 0.2
_OVERLAP_HANDICAP = 0.6
_FIELD_HANDICAP = 1.0
_NARROW_HANDICAP = 40.0
_LEAST_SPREAD = np.array([0.01, 0.01, 0.1])
_NOBODY = np.empty(0, np.int64)
_NATS = 2.5


@dataclass(eq=False)
class Measured:
    departures: Departures
    distance: np.ndarray
    """The mean distance to the nearest ordinary row of a draw."""
    oddness: np.ndarray
    """On the scale of a surprise: near 0 for a typical row, and near 5 for one in a hundred."""


class OutlierModel(Stateful, stored_as="outlier-model"):
    """The soft maximum of three measures, each standardised on the sample.

    They are the distance to ordinary rows; the sum of the fields' surprises; and the largest departure
    of any one field, which the other fields of a wide row would drown.
    """

    def __init__(self, sample: Rows, rng: np.random.Generator) -> None:
        self.profile = Profile(sample)
        x = self.profile.position(sample)
        self._draw(x, np.arange(len(x)), _DRAWN_ROWS // 2, rng)
        least_odd = self._distance(x, self.drawn).argsort(kind="stable")
        plainest = least_odd[: int(np.ceil(_SCALING_SHARE * len(x)))]
        self.profile.narrow_to(sample[plainest])
        seen = self.profile.departures(sample)
        self._draw(seen.x, least_odd[: int(np.ceil(_ORDINARY_SHARE * len(x)))], _DRAWN_ROWS, rng)
        measures = self._measures(seen, self._distance(seen.x, self.drawn))
        # Outliers hardly move these quantiles. The outer pair is for samples that mostly repeat one row.
        low, middle, high, top = np.quantile(measures, [0.1, 0.3, 0.65, 0.9], axis=0)
        self.spread = np.max([(high - low) / 1.67, (top - low) / 8, _LEAST_SPREAD], axis=0)
        self.centre = middle + (0.52 + _handicaps(seen.surprises[plainest])) * self.spread
        self.sample_oddness = self._combine(measures)

    def measure(self, rows: Rows) -> Measured:
        seen = self.profile.departures(rows)
        distance = self._distance(seen.x, _NOBODY)
        return Measured(seen, distance, self._combine(self._measures(seen, distance)))

    def nearest_ordinary(self, x: np.ndarray) -> np.ndarray:
        """For each row, its place in `drawn`."""
        return nearest_in_groups(x, self.drawn_x, self.profile.mismatch, len(self.drawn), _NOBODY).argmin(
            axis=1
        )

    def _draw(self, x: np.ndarray, among: np.ndarray, size: int, rng: np.random.Generator) -> None:
        size = min(size, max(len(among) // 4, 2))
        rounds = [rng.permutation(among) for _ in range(-(-size * _DRAWS // len(among)))]
        self.drawn = np.concatenate(rounds)[: size * _DRAWS]
        self.drawn_x = _as_lines(x[self.drawn])

    def _distance(self, x: np.ndarray, selves: np.ndarray) -> np.ndarray:
        nearest = nearest_in_groups(x, self.drawn_x, self.profile.mismatch, _DRAWS, selves)
        return np.einsum("ij->i", nearest).astype(np.float64) / _DRAWS

    def _measures(self, seen: Departures, distance: np.ndarray) -> np.ndarray:
        return log_measures(seen.x, seen.surprises, len(self.profile.number_names), distance)

    def _combine(self, measures: np.ndarray) -> np.ndarray:
        return _NATS * np.arcsinh(soft_maximum(measures, self.centre, self.spread))


def _handicaps(surprises: np.ndarray) -> np.ndarray:
    """The standard deviations by which each measure must lead the distance to count as much.

    A sum of surprises counts the same evidence again where fields move together, and in a narrow row
    the distance already shows one far field.
    """
    overlap = surprises.sum(axis=1).var() / max(surprises.var(axis=0).sum(), 1e-9)
    of_sum = _SUM_HANDICAP + _OVERLAP_HANDICAP * np.log(max(overlap, 1))
    return np.array([0, of_sum, _FIELD_HANDICAP + _NARROW_HANDICAP / max(surprises.shape[1], 10)])


def _as_lines(x: np.ndarray) -> np.ndarray:
    """A line for each column, with the median for a missing number."""
    return np.ascontiguousarray(np.where(np.isnan(x), np.float32(0), x).T)


def distances(x: np.ndarray, others: np.ndarray, mismatch: np.ndarray) -> np.ndarray:
    """From each row to each of the others."""
    lines = _as_lines(others)
    return nearest_in_groups(np.ascontiguousarray(x), lines, mismatch, len(others), _NOBODY)
