"""The encoded rows that the experts share."""

import numpy as np

from driftmill.state import Stateful


class RingWindow(Stateful, stored_as="ring-window"):
    """A row keeps its place until `capacity` more have come. The arrays grow as they fill."""

    def __init__(self, width: int, capacity: int) -> None:
        self.capacity = capacity
        self.columns = np.zeros((width, 0), np.float32)
        """A row of the stream is a column here, so that a scan of one feature is contiguous."""
        self.targets = np.zeros((0, 2), np.float32)
        """In both views."""
        self.misses = np.zeros(0, np.float32)
        """By how much each row's target exceeded the network's estimate, before it was learned."""
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def append(self, x: np.ndarray, targets: np.ndarray, misses: np.ndarray) -> None:
        self.added += len(x)
        if (lacking := len(self) - len(self.misses)) > 0:
            extra = min(lacking + self.added // 4, self.capacity - len(self.misses))
            self.columns = np.pad(self.columns, ((0, 0), (0, extra)))
            self.targets = np.pad(self.targets, ((0, extra), (0, 0)))
            self.misses = np.pad(self.misses, (0, extra))
        places = self.places(np.arange(len(x))[::-1])
        self.columns[:, places], self.targets[places], self.misses[places] = x.T, targets, misses

    def places(self, ages: np.ndarray) -> np.ndarray:
        """The newest row's age is 0."""
        return (self.added - 1 - ages) % self.capacity
