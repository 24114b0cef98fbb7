"""The raw rows from which a learner is rebuilt when its encoding changes."""

import copy

import numpy as np

from driftmill.model.fields import join_common
from driftmill.rows import Rows
from driftmill.state import Stateful

_MAX_CELLS = 4_000_000
_LEAST_ROWS = 500
_MAX_PARTS = 256
_SPARES = 250
_CROWDED_OUT = 0.25
"""Of its usual share of the rows. A class that has fallen so low shows too little to be learned afresh."""
_CROWDED_SPARES = 20


def newest_with_spares(classes: np.ndarray, count: int) -> np.ndarray:
    """A mask of the newest `count` rows and of each class's newest few, which add at most as many again."""
    keep = np.arange(len(classes)) >= len(classes) - count
    if len(classes) > count:
        order = np.argsort(classes, kind="stable")
        ends = np.flatnonzero(np.diff(classes[order], append=classes.max() + 1)) + 1
        later_in_class = np.repeat(ends, np.diff(ends, prepend=0)) - np.arange(len(classes)) - 1
        share = min(_SPARES, max(count // len(ends), 1))
        keep[np.sort(order[later_in_class < share])[-count:]] = True
    return keep


def _joined(parts: list[tuple[Rows, np.ndarray]]) -> tuple[Rows, np.ndarray]:
    return join_common([rows for rows, _ in parts]), np.concatenate([classes for _, classes in parts])


class ReplayBuffer(Stateful, stored_as="replay-buffer"):
    """The newest rows, and beyond them the newest few of every class. It holds fewer of very wide rows."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.parts: list[tuple[Rows, np.ndarray]] = []
        self.fresh = 0.0
        """What has been added since the last trim, as a share of the capacity."""

    @property
    def size(self) -> int:
        """In bytes, but for the words themselves."""
        return sum(rows.numbers.nbytes + rows.categories.nbytes for rows, _ in self.parts)

    def copy(self) -> "ReplayBuffer":
        twin = copy.copy(self)
        twin.parts = list(self.parts)
        return twin

    def add(self, rows: Rows, classes: np.ndarray) -> None:
        self.parts.append((rows.copy(), classes.copy()))
        self.fresh += len(rows) / self._room(rows)
        if self.fresh >= 0.5:
            self.keep_newest(self.capacity)
        if len(self.parts) > _MAX_PARTS:
            self.parts = [self.recall()]

    def recall(self, *newer: tuple[Rows, np.ndarray]) -> tuple[Rows, np.ndarray]:
        """Rows and their classes, oldest first, followed by any `newer` ones."""
        return _joined([*self.parts, *newer])

    def reorder(self, order: np.ndarray) -> None:
        """Rearranges the newest `len(order)` rows, or as many of them as it holds."""
        newest, count = [], 0
        while self.parts and count < len(order):
            newest.append(self.parts.pop())
            count += len(newest[-1][0])
        rows, classes = _joined(newest[::-1])
        moved = order + count - len(order)
        which = np.concatenate([np.arange(count - len(order)), moved[moved >= 0]])
        self.parts.append((rows[which], classes[which]))

    def keep_newest(self, count: int) -> None:
        count = min(count, self._room(self.parts[-1][0]))
        self._keep(newest_with_spares(self._classes(), count))

    def forget(self, count: int) -> None:
        """Keeps the newest rows, and a few of each class that others have crowded out of them."""
        classes = self._classes()
        keep = np.arange(len(classes)) >= len(classes) - count
        usual = np.bincount(classes) * keep.mean()
        kept = np.bincount(classes[keep], minlength=len(usual))
        for index in np.flatnonzero(kept <= _CROWDED_OUT * usual):
            keep[np.flatnonzero(classes == index)[-_CROWDED_SPARES:]] = True
        self._keep(keep)

    def _room(self, rows: Rows) -> int:
        text_cells = rows.characters() // (8 * len(rows) or 1)
        width = max(len(rows.number_names) + max(len(rows.category_names), text_cells), 1)
        return min(self.capacity, max(_LEAST_ROWS, _MAX_CELLS // width))

    def _classes(self) -> np.ndarray:
        return np.concatenate([classes for _, classes in self.parts])

    def _keep(self, keep: np.ndarray) -> None:
        """Merges what is left of the parts that lose rows. The newer ones are not even copied."""
        self.fresh = 0.0
        if keep.all():
            return
        last_dropped, start, thinned = np.flatnonzero(~keep)[-1], 0, []
        while start <= last_dropped:
            rows, classes = self.parts.pop(0)
            which, start = keep[start : start + len(rows)], start + len(rows)
            if which.any():
                thinned.append((rows[which], classes[which]))
        if thinned:
            self.parts.insert(0, _joined(thinned))
