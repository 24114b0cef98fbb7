"""A bounded, repeatable sample of a stream, in which small groups keep all their rows."""

from collections.abc import Iterator

import numpy as np

from driftmill import limits
from driftmill.rows import Rows

_CELLS = 200_000
_FEWEST_ROWS, _MOST_ROWS = 200, 2000


class Sample:
    """Each row draws a lot from its position, and each group keeps its lowest lots."""

    def __init__(self) -> None:
        self.rows = Rows.from_numbers(np.empty((0, 0)))
        """In the order of their positions."""
        self.positions = np.empty(0, np.int64)
        self.groups = np.empty(0, np.int64)
        self.targets = np.empty(0)
        self._highest_lot = np.ones(limits.CLASSES + 1)

    def __len__(self) -> int:
        return len(self.positions)

    def add(self, rows: Rows, positions: np.ndarray, groups: np.ndarray, targets: np.ndarray) -> None:
        """`groups` run from 0 to `limits.CLASSES`. `targets` are numbers that travel with the rows."""
        drawn = _lots(positions) < self._highest_lot[groups]
        if not drawn.any():
            return
        rows = Rows.join([self.rows, rows[drawn]]) if len(self) else rows[drawn]
        positions = np.concatenate([self.positions, positions[drawn]])
        groups = np.concatenate([self.groups, groups[drawn]])
        targets = np.concatenate([self.targets, targets[drawn]])
        width = len(rows.number_names) + len(rows.category_names)
        kept = self._thin(_lots(positions), groups, np.clip(_CELLS // (width + 1), _FEWEST_ROWS, _MOST_ROWS))
        kept = kept[np.argsort(positions[kept], kind="stable")]
        self.rows, self.positions = rows[kept], positions[kept]
        self.groups, self.targets = groups[kept], targets[kept]

    def numbers(self) -> Iterator[tuple[str, np.ndarray]]:
        return zip(self.rows.number_names, self.rows.numbers.T, strict=True)

    def words(self) -> Iterator[tuple[str, np.ndarray]]:
        return zip(self.rows.category_names, self.rows.categories.T, strict=True)

    def _thin(self, lots: np.ndarray, groups: np.ndarray, room: int) -> np.ndarray:
        """The rows that stay. The largest groups give way first."""
        order = np.lexsort((lots, groups))
        ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        order = order[np.argsort(ranks, kind="stable")]
        np.minimum.at(self._highest_lot, groups[order[room:]], lots[order[room:]])
        return order[:room]


def _lots(positions: np.ndarray) -> np.ndarray:
    """From 0 to 1, by SplitMix64's mixing, so that no cycle in the stream shows in the sample."""
    mixed = (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(11)) / 2.0**53
