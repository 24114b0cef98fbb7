"""Blocks of rows, as every stage passes them on. Nobody changes one after it is built."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Any

import numpy as np

from driftmill import limits
from driftmill.state import Stateful
from driftmill.text import Label, as_text

Id = str | int | float
Selection = slice | np.ndarray
"""A slice, a boolean mask or an array of positions."""
_SIZED_ROWS = 32
USUAL, SURPRISE = " [usual]", " [surprise]"
"""A context column NAME may come with NAME + USUAL, which is what the entity's past led one to expect, and
NAME + SURPRISE, which is 0 for an ordinary value and otherwise about minus the log of its chance."""


def texts(values: list[Any]) -> list[str]:
    """`as_text` of each value, quickly where all are text or whole numbers."""
    kinds = set(map(type, values))
    return values if kinds <= {str} else list(map(str if kinds <= {str, int} else as_text, values))


def objects(values: Sequence[Any]) -> np.ndarray:
    """A one-dimensional object array that keeps each value's own type."""
    return np.fromiter(values, object, len(values))


@dataclass(eq=False)
class Rows(Stateful, stored_as="rows", version=2):
    """Raw features. A field that holds both numbers and words appears in both matrices."""

    number_names: tuple[str, ...]
    numbers: np.ndarray
    """float64, C order; NaN where missing, never infinite."""
    category_names: tuple[str, ...]
    categories: np.ndarray
    """Objects: text, or None where missing."""
    text_names: tuple[str, ...] = ()
    """The category fields that the user declared to be text."""
    ids: np.ndarray | None = None
    """Only on rows that are learned with a label, so that a correction finds them. Some may be None."""

    @classmethod
    def from_numbers(cls, numbers: np.ndarray, names: Sequence[str] | None = None) -> "Rows":
        numbers = np.array(numbers, np.float64, order="C")
        numbers[np.isinf(numbers)] = np.nan
        names = [f"x{column}" for column in range(numbers.shape[1])] if names is None else names
        return cls(tuple(names), numbers, (), np.empty((len(numbers), 0), object))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: Selection) -> "Rows":
        return self._holding(
            self.numbers[which], self.categories[which], None if self.ids is None else self.ids[which]
        )

    def copy(self) -> "Rows":
        """For keeping a slice without keeping the whole block that it views."""
        return self._holding(
            self.numbers.copy(), self.categories.copy(), None if self.ids is None else self.ids.copy()
        )

    def _holding(self, numbers: np.ndarray, categories: np.ndarray, ids: np.ndarray | None) -> "Rows":
        return Rows(self.number_names, numbers, self.category_names, categories, self.text_names, ids)

    def with_ids(self, ids: np.ndarray | None) -> "Rows":
        return self._holding(self.numbers, self.categories, ids)

    def characters(self) -> int:
        """About how many the categories hold, by a few rows spread evenly."""
        if not self.categories.size:
            return 0
        sample = self.categories[:: 1 + len(self) // _SIZED_ROWS]
        return sum(map(len, filter(None, sample.ravel().tolist()))) * len(self) // len(sample)

    def without_empty_fields(self) -> "Rows":
        numbers = _filled(self.number_names, self.numbers)
        return Rows(*numbers, *_filled(self.category_names, self.categories), self.text_names, self.ids)

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        """The rows of all parts over the union of their fields or, past the limit, the commonest of them."""
        if len(parts) == 1:
            return parts[0]
        return Rows(
            *_stack([(part.number_names, part.numbers) for part in parts], np.nan),
            *_stack([(part.category_names, part.categories) for part in parts], None),
            all_text_names(parts),
            all_ids(parts),
        )


def all_text_names(parts: Sequence[Rows]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for part in parts for name in part.text_names))[-limits.COLUMNS :]


def all_ids(parts: Sequence[Rows]) -> np.ndarray | None:
    if all(part.ids is None for part in parts):
        return None
    return np.concatenate([np.full(len(part), None) if part.ids is None else part.ids for part in parts])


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
class Batch(Stateful, stored_as="batch", version=2):
    """Rows with what travels beside them. What a pipeline has no use for is None."""

    rows: Rows
    ids: np.ndarray
    labels: np.ndarray
    """None where the record came without a label."""
    originals: np.ndarray
    """The record as JSON bytes, to show in a label request; None where it is not kept."""
    times: np.ndarray | None = None
    """Event times in Unix seconds, NaN where a record has none."""
    entities: np.ndarray | None = None
    """A column for each entity, the actor first. Objects: text, or None where missing."""
    entity_names: tuple[str, ...] = ()
    flows: np.ndarray | None = None
    """What context counts of a flow: its target port, its bytes, and 1 if it failed. NaN where unknown."""
    carried: Rows | None = None
    """Fields to repeat in the prediction. All are among its `categories`, each value in its own type."""
    context: Rows | None = None
    """Numbers that the context fold worked out from earlier rows."""

    @classmethod
    def of(cls, rows: Rows, ids: Sequence[Id], labels: Sequence[Label | None] | None = None) -> "Batch":
        nothing = np.full(len(rows), None)
        return cls(rows, objects(ids), nothing if labels is None else objects(labels), nothing)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: Selection) -> "Batch":
        beside = {name: part[which] for name in _BESIDE if (part := getattr(self, name)) is not None}
        main = self.rows[which], self.ids[which], self.labels[which], self.originals[which]
        return Batch(*main, entity_names=self.entity_names, **beside)

    def is_labelled(self) -> np.ndarray:
        return np.not_equal(self.labels, np.array(None))

    def with_labels(self, labels: Sequence[Label | None] | None) -> "Batch":
        """The same rows and ids under other labels, or none, and without the originals."""
        nothing = np.full(len(self), None)
        return replace(self, labels=nothing if labels is None else objects(labels), originals=nothing)

    def identified(self) -> "Batch":
        """As it is learned: with the ids on its rows, and nothing beside them."""
        return Batch(self.rows.with_ids(self.ids), self.ids, self.labels, self.originals)

    def numbered_from(self, first: int) -> "Batch":
        return replace(self, ids=objects(range(first, first + len(self))))

    def carried_fields(self) -> list[dict[str, Label | None]]:
        """Each row's carried fields by name, None where its record lacks one."""
        carried = self.carried or Rows.from_numbers(np.empty((len(self), 0)))
        return [dict(zip(carried.category_names, row, strict=True)) for row in carried.categories.tolist()]

    @staticmethod
    def join(parts: Sequence["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        return Batch(
            Rows.join([part.rows for part in parts]),
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.originals for part in parts]),
            entity_names=max((part.entity_names for part in parts), key=len),
            **{name: _join_beside(parts, name) for name in _BESIDE},
        )


_BESIDE = ("times", "entities", "flows", "carried", "context")


def _join_beside(batches: Sequence[Batch], name: str) -> Any:
    """The rows of a batch that lacks this part, or some of its columns, get missing values."""
    given = [part for batch in batches if (part := getattr(batch, name)) is not None]
    if not given:
        return None
    if isinstance(given[0], Rows):
        return Rows.join(
            [getattr(batch, name) or Rows.from_numbers(np.empty((len(batch), 0))) for batch in batches]
        )
    shape = sum(map(len, batches)), *max(part.shape[1:] for part in given)
    joined, row = np.full(shape, None if given[0].dtype == object else np.nan), 0
    for batch in batches:
        if (part := getattr(batch, name)) is not None:
            joined[row:][tuple(map(slice, part.shape))] = part
        row += len(batch)
    return joined
