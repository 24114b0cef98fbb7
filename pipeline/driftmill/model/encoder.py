"""A fixed mapping from raw rows to a float32 matrix, fitted on rows already seen."""

from collections import Counter
from functools import cached_property
from itertools import repeat

import numpy as np

from driftmill import limits
from driftmill.model import numbers
from driftmill.model.fields import MAX_VALUES, aligned, common_fields, is_free_text, positions
from driftmill.model.sparse.models import SparseModel
from driftmill.records.cells import CATEGORY_LENGTH, short_name
from driftmill.rows import Rows
from driftmill.state import Stateful

MAX_WIDTH = 2 * limits.COLUMNS
"""No category field is added to an encoding that is this wide."""
_HOT = 2.0


class Encoder(Stateful, stored_as="encoder", version=2):
    """Numbers near zero mean and unit scale, then flags for missing numbers, then one-hot categories.

    The columns of a `sparse` model come last. They alone change as rows are learned.
    """

    def __init__(self, rows: Rows, sparse: SparseModel | None = None) -> None:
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
        counts = {
            name: Counter(rows.categories[:, rows.category_names.index(name)].tolist())
            for name in common_fields([(rows.category_names, rows.categories)])
        }
        self.texts = tuple(name for name in counts if is_free_text(rows, name, counts[name]))
        """Fields with no columns of their own: which sentences happen to recur is only noise."""
        if not (sparse or self.fields or len(counts) > len(self.texts)):
            self.texts = ()
        for name in counts:
            if self.width < MAX_WIDTH and name not in self.texts:
                self._add_category(name, counts[name])
        if not self.fields:
            self._add_column("", "nothing")
        self.sparse = sparse
        if sparse is not None:
            source = sparse.fields.sole_name
            for target in range(sparse.width):
                self._add_column(source, f"{source or 'the sparse fields'} points to target {target + 1}")

    def _add_column(self, field: str, name: str) -> int:
        self.fields.append(field)
        self.names.append(name)
        return len(self.fields) - 1

    def _add_category(self, name: str, counts: Counter[str | None]) -> None:
        least = 1 if len(counts) <= MAX_VALUES // 4 else 2
        common = {short_name(value): n for value, n in counts.most_common(MAX_VALUES) if n >= least}
        self.value_columns[name] = {
            value: self._add_column(name, f"{name} is {'missing' if value is None else value}")
            for value in common
        }
        self.other_column[name] = self._add_column(name, f"{name} is rare")
        self.other_share[name] = 1 - sum(common.values()) / counts.total()

    @property
    def width(self) -> int:
        return len(self.fields)

    @property
    def fixed_width(self) -> int:
        """Of the columns before the sparse model's."""
        return self.width - (self.sparse.width if self.sparse else 0)

    @property
    def is_only_sparse(self) -> bool:
        """Whether the sparse model reads every field."""
        if self.sparse is None:
            return False
        fields = self.sparse.fields
        return {"", *fields.strings, *fields.flag_names}.issuperset(self.fields)

    @cached_property
    def _long_valued(self) -> set[str]:
        """The fields in which a value with a column goes by a short name."""
        lengths = {name: map(len, filter(None, values)) for name, values in self.value_columns.items()}
        return {name for name in lengths if CATEGORY_LENGTH in lengths[name]}

    def transform(self, rows: Rows, sparse_columns: np.ndarray | None = None) -> np.ndarray:
        """`sparse_columns` stand in for what the sparse model would say now."""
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
                keys = map(short_name, values) if name in self._long_valued else values
                hot += map(columns.get, keys, repeat(self.other_column[name]))
            out[np.arange(len(rows)), np.array(hot, np.int64).reshape(words.T.shape)] = _HOT
        if self.sparse is not None:
            out[:, self.fixed_width :] = (
                self.sparse.columns(rows) if sparse_columns is None else sparse_columns
            )
        return out
