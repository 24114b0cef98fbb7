"""Bounded stores of labelled rows, in which a common class never crowds out a rare one."""

import numpy as np

from driftmill.features.memory import Memory
from driftmill.rows import Rows
from driftmill.state import Stateful

TRAINING_ROWS = 2000
MEMORY_A_CLASS = 500


def newest_of_each(y: np.ndarray, most: int) -> np.ndarray:
    """A mask of each class's newest rows: `most`, or as many as keeps the total within `TRAINING_ROWS`."""
    order = np.argsort(y, kind="stable")
    newer = np.empty(len(y), np.int64)
    newer[order] = np.searchsorted(y[order], y[order], side="right") - np.arange(len(y)) - 1
    fitting = np.count_nonzero(np.cumsum(np.bincount(newer)) <= TRAINING_ROWS)
    return newer < min(most, fitting)


class Samples(Stateful):
    """Encoded rows and their classes, oldest first."""

    def __init__(self, features: int, most_a_class: int = TRAINING_ROWS) -> None:
        self.most_a_class = most_a_class
        self.x = np.empty((0, features), np.float32)
        self.y = np.empty(0, np.int64)

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        x, y = np.concatenate([self.x, x]), np.concatenate([self.y, y])
        keep = newest_of_each(y, self.most_a_class)
        self.x, self.y = x[keep], y[keep]


class BalancedMemory(Memory):
    """The raw rows behind the training set. An encoding fitted on them does not squash the minorities."""

    def add(self, rows: Rows, classes: np.ndarray) -> None:
        self.parts.append((rows.copy(), classes.copy()))
        if len(self.parts) > 16 or sum(len(y) for _, y in self.parts[1:]) >= MEMORY_A_CLASS:
            self.keep(newest_of_each(self.classes(), MEMORY_A_CLASS))

    def classes(self) -> np.ndarray:
        return np.concatenate([y for _, y in self.parts])

    def keep(self, which: np.ndarray) -> None:
        rows, classes = self.recall()
        self.parts = [(rows[which], classes[which])]
        # Drops the fields that no kept row has, and bounds the cells of wide rows.
        self.keep_newest(self.capacity)
