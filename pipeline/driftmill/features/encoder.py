"""A fixed mapping from raw rows to a float32 matrix, fitted on rows already seen."""

from collections import Counter
from itertools import repeat

import numpy as np
from numba import njit

from driftmill.rows import Rows
from driftmill.state import Stateful

MAX_FIELDS = 4096
MAX_VALUES = 64
"""Values of one category field that get a column each; the rest share one."""
_HOT = 2.0
_KNEE = 4.0
"""Past this many scale units a value grows only logarithmically, so no outlier dominates."""
_CEILING = 12.0
_HUGE = 1e100


@njit(cache=True, nogil=True)
def _scale_numbers(
    numbers: np.ndarray, log_unit: np.ndarray, centre: np.ndarray, gain: np.ndarray, out: np.ndarray
) -> None:
    for row in range(numbers.shape[0]):
        for column in range(numbers.shape[1]):
            value = numbers[row, column]
            if np.isnan(value):
                continue
            if log_unit[column] > 0:
                value = np.copysign(np.log1p(abs(value) / log_unit[column]), value)
            value = (value - centre[column]) * gain[column]
            if abs(value) > _KNEE:
                value = np.copysign(min(_KNEE + np.log1p(abs(value) - _KNEE), _CEILING), value)
            out[row, column] = value


def _trimmed(ordered: np.ndarray) -> np.ndarray:
    """Sorted values with stray extremes pulled in."""
    cut = max(1, len(ordered) // 1000) if len(ordered) > 10 else 0
    low, high = ordered[cut], ordered[-1 - cut]
    return np.clip(ordered, low, high)


def _skew(values: np.ndarray) -> float:
    centred = (values - values.mean()) / (values.std() or 1.0)
    return abs(float((centred * centred * centred).mean()))


def _fit_number(column: np.ndarray) -> tuple[float, float, float]:
    """The log unit (0 for none), centre and scale (0 if constant) of one column."""
    values = _trimmed(np.sort(np.clip(column[~np.isnan(column)], -_HUGE, _HUGE)))
    if values[0] == values[-1]:
        return 0.0, float(values[0]), 0.0
    log_unit = 0.0
    if (skew := _skew(values)) > 1.5:
        unit = max(float(np.quantile(np.abs(values[values != 0]), 0.1)), 1 / _HUGE)
        logged = np.sign(values) * np.log1p(np.abs(values) / unit)
        if _skew(logged) < 0.9 * skew:
            log_unit, values = unit, logged
    # The range keeps a column that is nearly always zero from getting a tiny scale.
    return (
        log_unit,
        float(values.mean()),
        max(float(values.std()), float(values[-1] - values[0]) / 4, 1 / _HUGE),
    )


def _aligned(
    names: tuple[str, ...], matrix: np.ndarray, wanted: tuple[str, ...], missing: object
) -> np.ndarray:
    if names == wanted:
        return matrix
    position = {name: column for column, name in enumerate(names)}
    padded = np.column_stack([matrix, np.full(len(matrix), missing, matrix.dtype)])
    return padded.take([position.get(name, -1) for name in wanted], axis=1)


class Encoder(Stateful):
    """Numbers near zero mean and unit scale, then flags for missing numbers, then one-hot categories."""

    def __init__(self, rows: Rows) -> None:
        present = (~np.isnan(rows.numbers)).sum(axis=0)
        kept = np.sort(np.argsort(-present, kind="stable")[: min(MAX_FIELDS, np.count_nonzero(present))])
        self.number_names = tuple(rows.number_names[column] for column in kept)
        fits = np.array([_fit_number(rows.numbers[:, column]) for column in kept]).reshape(-1, 3)
        self.log_unit, self.centre, scale = (fit.copy() for fit in fits.T)
        self.constant = scale == 0
        self.gain = 1 / np.where(self.constant, 1 / _HOT, scale)
        self.flagged = np.flatnonzero(present[kept] < len(rows) - max(1, len(rows) // 200))
        self.fields = [*self.number_names, *(self.number_names[column] for column in self.flagged)]
        """The field behind each column."""
        self.names = [*self.number_names, *(f"{name} is missing" for name in self.fields[len(kept) :])]
        self.value_columns: dict[str, dict[str | None, int]] = {}
        self.other_column: dict[str, int] = {}
        for name, values in zip(rows.category_names, rows.categories.T, strict=True):
            if len(self.fields) < 2 * MAX_FIELDS:
                self._add_category(name, values)
        if not self.fields:
            self._add_column("", "nothing")

    def _add_column(self, field: str, name: str) -> int:
        self.fields.append(field)
        self.names.append(name)
        return len(self.fields) - 1

    def _add_category(self, name: str, values: np.ndarray) -> None:
        counts = Counter(values.tolist())
        if counts.keys() == {None}:
            return
        least = 1 if len(counts) <= MAX_VALUES // 4 else 2
        self.value_columns[name] = {
            value: self._add_column(name, f"{name} is {'missing' if value is None else value}")
            for value, count in counts.most_common(MAX_VALUES)
            if count >= least
        }
        self.other_column[name] = self._add_column(name, f"{name} is rare")

    @property
    def width(self) -> int:
        return len(self.fields)

    def transform(self, rows: Rows) -> np.ndarray:
        out = np.zeros((len(rows), self.width), np.float32)
        numbers = _aligned(rows.number_names, rows.numbers, self.number_names, np.nan)
        _scale_numbers(numbers, self.log_unit, self.centre, self.gain, out)
        if len(self.flagged):
            start = len(self.number_names)
            out[:, start : start + len(self.flagged)] = np.isnan(numbers[:, self.flagged]) * _HOT
        if self.value_columns:
            every = np.arange(len(rows))
            categories = _aligned(rows.category_names, rows.categories, tuple(self.value_columns), None)
            for (name, columns), values in zip(
                self.value_columns.items(), categories.T.tolist(), strict=True
            ):
                out[every, list(map(columns.get, values, repeat(self.other_column[name])))] = _HOT
        return out
