"""The raw rows from which a learner is rebuilt when its encoding changes."""

import numpy as np

from driftmill.rows import Rows
from driftmill.state import Stateful

_MAX_CELLS = 4_000_000
_SPARES = 50


def newest_with_spares(classes: np.ndarray, count: int) -> np.ndarray:
    """A mask of the newest `count` rows and of each class's newest few, which add at most as many again."""
    keep = np.arange(len(classes)) >= len(classes) - count
    if len(classes) > count:
        order = np.argsort(classes, kind="stable")
        ordered = classes[order]
        newer = np.searchsorted(ordered, ordered, side="right") - np.arange(len(classes)) - 1
        share = min(_SPARES, max(count // np.count_nonzero(newer == 0), 1))
        keep[np.sort(order[newer < share])[-count:]] = True
    return keep


class Memory(Stateful):
    """The newest rows, and beyond them the newest few of every class."""

    def __init__(self, capacity: int, per_class: int = 50) -> None:
        self.capacity = capacity
        self.per_class = per_class
        self.parts: list[tuple[Rows, np.ndarray]] = []
        self.fresh = 0

    def add(self, rows: Rows, classes: np.ndarray) -> None:
        self.parts.append((rows.copy(), classes.copy()))
        self.fresh += len(rows)
        if self.fresh >= self.capacity or len(self.parts) > 256:
            self.keep_newest(self.capacity)

    def recall(self) -> tuple[Rows, np.ndarray]:
        """Rows and their classes, oldest first."""
        return Rows.join([rows for rows, _ in self.parts]), np.concatenate([y for _, y in self.parts])

    def keep_newest(self, count: int, spare_classes: bool = True) -> None:
        rows, classes = self.recall()
        width = len(rows.number_names) + len(rows.category_names)
        count = min(count, max(500, _MAX_CELLS // max(width, 1)))
        keep = np.arange(len(rows)) >= len(rows) - count
        if spare_classes:
            present = np.unique(classes)
            share = max(1, min(self.per_class, self.capacity // len(present)))
            for index in present[-self.capacity :]:
                keep[np.flatnonzero(classes == index)[-share:]] = True
        self.parts = [(_without_empty_fields(rows[keep]), classes[keep])]
        self.fresh = 0


def _without_empty_fields(rows: Rows) -> Rows:
    numbers = np.flatnonzero(~np.isnan(rows.numbers).all(axis=0))
    categories = np.flatnonzero(np.not_equal(rows.categories, np.array(None)).any(axis=0))
    return Rows(
        tuple(rows.number_names[column] for column in numbers),
        rows.numbers.take(numbers, axis=1),
        tuple(rows.category_names[column] for column in categories),
        rows.categories.take(categories, axis=1),
    )
