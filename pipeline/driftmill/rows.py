"""Blocks of rows, as every stage passes them on. Nobody changes one after it is built."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np

from driftmill import limits
from driftmill.state import Stateful

Label = str | int | float | bool
Id = str | int | float
Selection = slice | np.ndarray
"""A slice, a boolean mask or an array of positions."""


def as_text(value: Label) -> str:
    """The spelling by which ids and labels are compared, so that 3, 3.0 and "3" are one."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def texts(values: list[Any]) -> list[str]:
    """`as_text` of each value, quickly where all are text or whole numbers."""
    kinds = set(map(type, values))
    return values if kinds <= {str} else list(map(str if kinds <= {str, int} else as_text, values))


def objects(values: Sequence[Any]) -> np.ndarray:
    """A one-dimensional object array that keeps each value's own type."""
    return np.fromiter(values, object, len(values))


@dataclass(eq=False)
class Rows(Stateful, stored_as="rows"):
    """Raw features. A field that holds both numbers and words appears in both matrices."""

    number_names: tuple[str, ...]
    numbers: np.ndarray
    """float64, C order; NaN where missing, never infinite."""
    category_names: tuple[str, ...]
    categories: np.ndarray
    """Objects: text, or None where missing."""

    @classmethod
    def from_numbers(cls, numbers: np.ndarray, names: Sequence[str] | None = None) -> "Rows":
        numbers = np.array(numbers, np.float64, order="C")
        numbers[np.isinf(numbers)] = np.nan
        names = [f"x{column}" for column in range(numbers.shape[1])] if names is None else names
        return cls(tuple(names), numbers, (), np.empty((len(numbers), 0), object))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: Selection) -> "Rows":
        return Rows(self.number_names, self.numbers[which], self.category_names, self.categories[which])

    def copy(self) -> "Rows":
        """For keeping a slice without keeping the whole block that it views."""
        return Rows(self.number_names, self.numbers.copy(), self.category_names, self.categories.copy())

    def without_empty_fields(self) -> "Rows":
        return Rows(*_filled(self.number_names, self.numbers), *_filled(self.category_names, self.categories))

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        """The rows of all parts over the union of their fields or, past the limit, the commonest of them."""
        if len(parts) == 1:
            return parts[0]
        return Rows(
            *_stack([(part.number_names, part.numbers) for part in parts], np.nan),
            *_stack([(part.category_names, part.categories) for part in parts], None),
        )


def is_present(matrix: np.ndarray) -> np.ndarray:
    return np.not_equal(matrix, np.array(None)) if matrix.dtype == object else ~np.isnan(matrix)


def field_counts(parts: Sequence[tuple[tuple[str, ...], np.ndarray]]) -> Counter[str]:
    """In how many rows each field has a value."""
    counts: Counter[str] = Counter()
    for names, matrix in parts:
        counts.update(dict(zip(names, is_present(matrix).sum(axis=0).tolist(), strict=True)))
    return counts


def _filled(names: tuple[str, ...], matrix: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    keep: Any = is_present(matrix).any(axis=0)
    return tuple(compress(names, keep)), matrix.compress(keep, axis=1)


def _stack(
    parts: list[tuple[tuple[str, ...], np.ndarray]], missing: float | None
) -> tuple[tuple[str, ...], np.ndarray]:
    first = parts[0][0]
    if all(names == first for names, _ in parts):
        return first, np.concatenate([matrix for _, matrix in parts])
    union = tuple(dict.fromkeys(chain.from_iterable(names for names, _ in parts)))
    if len(union) > limits.COLUMNS:
        union = tuple(name for name, _ in field_counts(parts).most_common(limits.COLUMNS))
    column = {name: position for position, name in enumerate(union)}
    stacked = np.full((sum(len(matrix) for _, matrix in parts), len(union)), missing, parts[0][1].dtype)
    row = 0
    for names, matrix in parts:
        places = np.array([column.get(name, -1) for name in names], np.int64)
        stacked[row : row + len(matrix), places[places >= 0]] = matrix[:, places >= 0]
        row += len(matrix)
    return union, stacked


@dataclass(eq=False)
class Batch(Stateful, stored_as="batch"):
    """Rows with what travels beside them. The three arrays hold objects, one for each row."""

    rows: Rows
    ids: np.ndarray
    labels: np.ndarray
    """None where the record came without a label."""
    originals: np.ndarray
    """The record as JSON bytes, to show in a label request; None where it is not kept."""

    @classmethod
    def of(cls, rows: Rows, ids: Sequence[Id], labels: Sequence[Label | None] | None = None) -> "Batch":
        nothing = np.full(len(rows), None)
        return cls(rows, objects(ids), nothing if labels is None else objects(labels), nothing)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: Selection) -> "Batch":
        return Batch(self.rows[which], self.ids[which], self.labels[which], self.originals[which])

    def is_labelled(self) -> np.ndarray:
        return np.not_equal(self.labels, np.array(None))

    def with_labels(self, labels: Sequence[Label | None] | None) -> "Batch":
        """The same rows and ids under other labels, or none, and without the originals."""
        nothing = np.full(len(self), None)
        return Batch(self.rows, self.ids, nothing if labels is None else objects(labels), nothing)

    @staticmethod
    def join(parts: Sequence["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        return Batch(
            Rows.join([part.rows for part in parts]),
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.originals for part in parts]),
        )
