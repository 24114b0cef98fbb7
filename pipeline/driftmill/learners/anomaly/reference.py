"""The sample of rows that stands for the usual stream."""

import numpy as np

from driftmill.model.fields import join_common
from driftmill.rows import Rows
from driftmill.state import Stateful

_MOST_ROWS = 2048
_LEAST_ROWS = 256
_MOST_CELLS = 500_000
_HURRIED_WEIGHT = 600
_HORIZON = 8192
"""The mean age, in rows, of a row in the sample."""


class Reference(Stateful, stored_as="anomaly-reference"):
    """A reservoir: uniform over the first `_HORIZON` rows, and then favouring the newer."""

    def __init__(self) -> None:
        self.rows = Rows.from_numbers(np.empty((0, 0)))
        self.weight = 0
        """How many rows of the stream `rows` counts for."""
        self.waiting: list[Rows] = []

    def add(self, rows: Rows, rng: np.random.Generator) -> None:
        self.waiting += [rows] if len(rows) else []
        if sum(map(len, self.waiting)) >= _room(rows):
            self.sample(rng)

    def sample(self, rng: np.random.Generator) -> Rows:
        if self.waiting:
            rows, self.waiting = join_common(self.waiting), []
            self.weight = min(self.weight, _HORIZON) + len(rows)
            size = min(_room(rows), len(self.rows) + len(rows))
            new = min(max(rng.binomial(size, len(rows) / self.weight), size - len(self.rows)), len(rows))
            kept = self.rows[rng.permutation(len(self.rows))[: size - new]]
            self.rows = join_common(
                [part for part in (kept, rows[rng.permutation(len(rows))[:new]]) if len(part)]
            )
        return self.rows

    def hurry(self) -> None:
        """While the stream drifts: gives the next rows far more weight, and makes room for them."""
        self.weight = min(self.weight, _HURRIED_WEIGHT)
        self.rows = self.rows[-max(_HURRIED_WEIGHT, _LEAST_ROWS) :].copy()

    def restart(self, kept: Rows, recent: Rows) -> None:
        """After a move: the recent rows, beside fewer of the old ones that they have not displaced."""
        self.rows = kept[: len(kept) // 4].copy() if len(kept) >= _LEAST_ROWS else kept[:0].copy()
        self.weight, self.waiting = len(self.rows), [recent]


def _room(rows: Rows) -> int:
    """Fewer of wide rows, and of rows that hold long texts."""
    cells = len(rows.number_names) + len(rows.category_names) + rows.characters() // (8 * max(len(rows), 1))
    return min(max(_MOST_CELLS // max(cells, 1), _LEAST_ROWS), _MOST_ROWS)
