"""How odd a row is beside a fixed sample of rows."""

from dataclasses import dataclass

import numpy as np

from driftmill.learners.anomaly.kernels import nearest_in_groups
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
_SHARPNESS = 2.0
_LEAST_SPREAD = np.array([0.01, 0.01, 0.1])
_UNITS_A_NAT = 0.4
_PLAIN_SURPRISE = 4.0
"""A value that is rarer than this, or as rarely missing, lies so many units out for each further nat."""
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
        self._is_number = np.arange(len(self.profile.fields)) < len(self.profile.number_names)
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
        distance = self._distance(seen.x, np.full(len(self.drawn), -1))
        return Measured(seen, distance, self._combine(self._measures(seen, distance)))

    def nearest_ordinary(self, x: np.ndarray) -> np.ndarray:
        """For each row, its place in `drawn`."""
        nobody = np.full(len(self.drawn), -1)
        return nearest_in_groups(x, self.drawn_x, self.profile.mismatch, len(nobody), nobody).argmin(axis=1)

    def field_departures(self, seen: Departures) -> np.ndarray:
        """How far each field is from usual, with a rare or missing value put in the units of a number."""
        return np.fmax(np.abs(seen.x) * self._is_number, self._rarities(seen))

    def _rarities(self, seen: Departures) -> np.ndarray:
        is_word_or_gap = np.isnan(seen.x) | ~self._is_number
        return _UNITS_A_NAT * np.maximum(seen.surprises - _PLAIN_SURPRISE, 0) * is_word_or_gap

    def _draw(self, x: np.ndarray, among: np.ndarray, size: int, rng: np.random.Generator) -> None:
        size = min(size, max(len(among) // 4, 2))
        rounds = [rng.permutation(among) for _ in range(-(-size * _DRAWS // len(among)))]
        self.drawn = np.concatenate(rounds)[: size * _DRAWS]
        self.drawn_x = np.ascontiguousarray(np.nan_to_num(x[self.drawn].T))

    def _distance(self, x: np.ndarray, selves: np.ndarray) -> np.ndarray:
        nearest = nearest_in_groups(x, self.drawn_x, self.profile.mismatch, _DRAWS, selves)
        # In a sample of a row or two, a draw may hold nothing but the row itself.
        nearest[np.isinf(nearest)] = 0
        return nearest.mean(axis=1, dtype=np.float64)

    def _measures(self, seen: Departures, distance: np.ndarray) -> np.ndarray:
        measures = np.empty((len(distance), 3))
        rarest = self._rarities(seen).max(axis=1, initial=0)
        furthest = np.fmax.reduce(np.abs(seen.x[:, : len(self.profile.number_names)]), axis=1, initial=0)
        measures[:, 0] = np.hypot(distance, rarest) + 0.02
        measures[:, 1] = seen.surprises.sum(axis=1, dtype=np.float64) + 0.5
        measures[:, 2] = np.maximum(furthest, rarest) + 0.1
        return np.log(measures)

    def _combine(self, measures: np.ndarray) -> np.ndarray:
        standard = (measures - self.centre) * (_SHARPNESS / self.spread)
        return _NATS * np.arcsinh(np.logaddexp.reduce(standard, axis=1) / _SHARPNESS)


def _handicaps(surprises: np.ndarray) -> np.ndarray:
    """The standard deviations by which each measure must lead the distance to count as much.

    A sum of surprises counts the same evidence again where fields move together, and in a narrow row
    the distance already shows one far field.
    """
    overlap = surprises.sum(axis=1).var() / max(surprises.var(axis=0).sum(), 1e-9)
    of_sum = _SUM_HANDICAP + _OVERLAP_HANDICAP * np.log(max(overlap, 1))
    return np.array([0, of_sum, _FIELD_HANDICAP + _NARROW_HANDICAP / max(surprises.shape[1], 10)])


def distances(x: np.ndarray, others: np.ndarray, mismatch: np.ndarray) -> np.ndarray:
    """From each row to each of the others."""
    lines = np.ascontiguousarray(np.nan_to_num(others.T))
    return nearest_in_groups(np.ascontiguousarray(x), lines, mismatch, len(others), np.full(len(others), -1))
