"""Sorts raw values into a few bins for each field, so that numbers and categories are compared alike."""

from collections import Counter
from itertools import repeat

import numpy as np
from numba import njit

from driftmill import limits
from driftmill.records.cells import CATEGORY_LENGTH, short_name
from driftmill.rows import Rows
from driftmill.state import Stateful

EDGES = 8
BINS = EDGES + 1
"""Missing values are in no bin: they are the rows that the bins do not account for."""
_MISSING = -1
_RARE = 0


@njit(cache=True, nogil=True)
def _count_numbers(numbers: np.ndarray, fields: np.ndarray, edges: np.ndarray, counts: np.ndarray) -> None:
    for column, field in enumerate(fields):
        if field < 0:
            continue
        e0, e1, e2, e3, e4, e5, e6, e7 = edges[field]
        present = a0 = a1 = a2 = a3 = a4 = a5 = a6 = a7 = 0
        # Counting values above each edge, in locals, is several times faster than finding each one's bin.
        for row in range(len(numbers)):
            value = numbers[row, column]
            present += value == value
            a0, a1, a2, a3 = a0 + (value > e0), a1 + (value > e1), a2 + (value > e2), a3 + (value > e3)
            a4, a5, a6, a7 = a4 + (value > e4), a5 + (value > e5), a6 + (value > e6), a7 + (value > e7)
        above = (present, a0, a1, a2, a3, a4, a5, a6, a7, 0)
        for place in range(BINS):
            counts[field, place] += above[place] - above[place + 1]


@njit(cache=True, nogil=True)
def _count_words(words: np.ndarray, fields: np.ndarray, common: np.ndarray, counts: np.ndarray) -> None:
    for column, field in enumerate(fields):
        if field < 0:
            continue
        for word in words[:, column]:
            if word != _MISSING:
                place = 0
                while place < EDGES and common[field, place] != word:
                    place += 1
                counts[field, place] += 1


def _edges(numbers: np.ndarray) -> np.ndarray:
    """For each column: equal shares of its values, between a bin below all of them and a bin above."""
    values = np.sort(numbers.T)
    last = np.count_nonzero(~np.isnan(values), axis=1)[:, None] - 1
    edges = np.take_along_axis(values, np.arange(EDGES) * last // (EDGES - 1), axis=1)
    with np.errstate(over="ignore"):
        edges[:, 0] = np.nextafter(edges[:, 0], -np.inf)
    return np.where(last < 0, np.inf, edges)


class Bins(Stateful, stored_as="bins"):
    """A field is cut by the rows in which it first appears. Fields past the column limit are not watched."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.number_fields: dict[str, int] = {}
        self.category_fields: dict[str, int] = {}
        self.cuts = np.empty((0, EDGES))
        """For a number, its edges; for a category, the codes of its commonest values."""
        self.codes: dict[str | None, int] = {None: _MISSING}
        self.shape: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())
        self.number_columns = self.category_columns = np.empty(0, np.int64)
        """The field behind each column of rows that have this shape; -1 if it is not watched."""

    def admit(self, rows: Rows) -> None:
        """Prepares to count rows with these fields."""
        if self.shape == (rows.number_names, rows.category_names):
            return
        self.shape = (rows.number_names, rows.category_names)
        if new := self._enrol(rows.number_names, self.number_fields):
            self.cuts = np.ascontiguousarray(np.vstack([self.cuts, _edges(rows.numbers[:, new])]))
        if new := self._enrol(rows.category_names, self.category_fields):
            self.cuts = np.vstack([self.cuts, *map(self._commonest, rows.categories.T[new])])
        self.number_columns = _look_up(self.number_fields, rows.number_names)
        self.category_columns = _look_up(self.category_fields, rows.category_names)

    def count(self, rows: Rows, counts: np.ndarray) -> None:
        """Adds admitted rows to a matrix of fields by bins."""
        if rows.number_names:
            _count_numbers(np.ascontiguousarray(rows.numbers), self.number_columns, self.cuts, counts)
        if rows.category_names:
            values = rows.categories.ravel().tolist()
            if CATEGORY_LENGTH in map(len, filter(None, self.codes)):
                values = list(map(short_name, values))
            words = np.fromiter(map(self.codes.get, values, repeat(_RARE)), np.int64, len(values))
            _count_words(words.reshape(len(rows), -1), self.category_columns, self.cuts, counts)

    def _enrol(self, names: tuple[str, ...], fields: dict[str, int]) -> list[int]:
        """Numbers the fields that are new, and returns their columns."""
        new = [column for column, name in enumerate(names) if name not in fields]
        del new[max(limits.COLUMNS - len(self.names), 0) :]
        for column in new:
            fields[names[column]] = len(self.names)
            self.names.append(names[column])
        return new

    def _commonest(self, column: np.ndarray) -> np.ndarray:
        counts = Counter(value for value in column.tolist() if value is not None)
        # A value seen once is most likely an identifier.
        common = [value for value, count in counts.most_common(EDGES) if count > 1]
        codes = [self.codes.setdefault(short_name(value), len(self.codes)) for value in common]
        return np.array(codes + [_MISSING] * (EDGES - len(codes)), np.float64)


def _look_up(fields: dict[str, int], names: tuple[str, ...]) -> np.ndarray:
    return np.fromiter(map(fields.get, names, repeat(-1)), np.int64, len(names))
