"""A fixed mapping from raw rows to a float32 matrix, fitted on rows already seen."""

from collections import Counter
from itertools import repeat

import numpy as np

from driftmill import limits
from driftmill.model import numbers
from driftmill.model.fields import aligned, common_fields, positions
from driftmill.rows import Rows
from driftmill.state import Stateful

MAX_VALUES = 64
"""Values of one category field that get a column each; the rest share one."""
MAX_WIDTH = 2 * limits.COLUMNS
"""No category field is added to an encoding that is this wide."""
_HOT = 2.0


class Encoder(Stateful, stored_as="encoder"):
    """Numbers near zero mean and unit scale, then flags for missing numbers, then one-hot categories."""

    def __init__(self, rows: Rows) -> None:
        self.number_names = common_fields([(rows.number_names, rows.numbers)])
        ordered = rows.numbers.T.take(positions(rows.number_names, self.number_names), axis=0)
        ordered.sort(axis=1)
        present = len(rows) - np.isnan(ordered).sum(axis=1)
        fits = [numbers.fit_column(values[:count]) for values, count in zip(ordered, present, strict=True)]
        self.log_unit, self.centre, scale = (fit.copy() for fit in np.reshape(fits, (-1, 3)).T)
        self.constant = scale == 0
        self.gain = 1 / np.where(self.constant, 1 / _HOT, scale)
        self.flagged = np.flatnonzero(present < len(rows) - max(1, len(rows) // 200))
        self.fields = list(self.number_names)
        """The field behind each column."""
        self.names = list(self.number_names)
        for column in self.flagged:
            self._add_column(self.number_names[column], f"{self.number_names[column]} is missing")
        self.value_columns: dict[str, dict[str | None, int]] = {}
        self.other_column: dict[str, int] = {}
        self.other_share: dict[str, float] = {}
        """How many of the fitted rows had a value without a column of its own."""
        for name in common_fields([(rows.category_names, rows.categories)]):
            if self.width < MAX_WIDTH:
                self._add_category(name, rows.categories[:, rows.category_names.index(name)])
        if not self.fields:
            self._add_column("", "nothing")

    def _add_column(self, field: str, name: str) -> int:
        self.fields.append(field)
        self.names.append(name)
        return len(self.fields) - 1

    def _add_category(self, name: str, values: np.ndarray) -> None:
        counts = Counter(values.tolist())
        least = 1 if len(counts) <= MAX_VALUES // 4 else 2
        self.value_columns[name] = {
            value: self._add_column(name, f"{name} is {'missing' if value is None else value}")
            for value, count in counts.most_common(MAX_VALUES)
            if count >= least
        }
        self.other_column[name] = self._add_column(name, f"{name} is rare")
        self.other_share[name] = 1 - sum(counts[value] for value in self.value_columns[name]) / len(values)

    @property
    def width(self) -> int:
        return len(self.fields)

    def transform(self, rows: Rows) -> np.ndarray:
        out = np.zeros((len(rows), self.width), np.float32)
        sources = positions(rows.number_names, self.number_names)
        numbers.scale(np.ascontiguousarray(rows.numbers), sources, self.log_unit, self.centre, self.gain, out)
        if len(self.flagged):
            raw = aligned(rows.number_names, rows.numbers, self.number_names, np.nan)
            out[:, len(sources) : len(sources) + len(self.flagged)] = np.isnan(raw[:, self.flagged]) * _HOT
        if self.value_columns:
            words = aligned(rows.category_names, rows.categories, tuple(self.value_columns), None)
            hot: list[int] = []
            for (name, columns), values in zip(self.value_columns.items(), words.T.tolist(), strict=True):
                hot += map(columns.get, values, repeat(self.other_column[name]))
            out[np.arange(len(rows)), np.array(hot, np.int64).reshape(words.T.shape)] = _HOT
        return out
