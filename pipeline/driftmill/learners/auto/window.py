"""The encoded rows that the trees, the neighbours and the Gaussians share."""

import numpy as np

from driftmill.features.memory import newest_with_spares
from driftmill.state import Stateful


class Window(Stateful):
    """The newest rows, oldest first, behind the last few of each class that has become rare."""

    def __init__(self, width: int, size: int) -> None:
        self.size = size
        self.columns = np.zeros((width, 0), np.float32)
        """A row of the stream is a column here, so that a scan of one feature is contiguous."""
        self.classes = np.zeros(0, np.int32)
        self.count = 0

    def make_room(self, needed: int) -> np.ndarray | None:
        """Returns the former places of the rows that stay, if any had to go."""
        if self.count + needed <= len(self.classes):
            return None
        kept = np.flatnonzero(newest_with_spares(self.classes[: self.count], self.size))
        dropped, self.count = len(kept) < self.count, len(kept)
        spare = max(needed, self.size // 8)
        columns = np.zeros((len(self.columns), self.count + spare), np.float32)
        columns[:, : self.count] = self.columns.take(kept, axis=1)
        self.columns = columns
        self.classes = np.concatenate([self.classes[kept], np.zeros(spare, np.int32)])
        return kept if dropped else None

    def append(self, x: np.ndarray, y: np.ndarray) -> None:
        places = slice(self.count, self.count + len(x))
        self.columns[:, places] = x.T
        self.classes[places] = y
        self.count += len(x)
