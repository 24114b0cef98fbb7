"""The sample of rows that stands for the usual stream."""

import numpy as np

from driftmill.model.fields import join_common
from driftmill.rows import Rows
from driftmill.state import Stateful

_MOST_ROWS = 1024
_LEAST_ROWS = 256
_MOST_CELLS = 500_000
HORIZON = 8192
"""The mean age, in rows, of a row in the sample."""


class Reference(Stateful, stored_as="anomaly-reference"):
    """A reservoir: uniform over the first `HORIZON` rows, and then favouring the newer."""

    def __init__(self) -> None:
        self.rows = Rows.from_numbers(np.empty((0, 0)))
        self.seen = 0

    def add(self, rows: Rows, rng: np.random.Generator) -> None:
        if not len(rows):
            return
        width = max(len(rows.number_names) + len(rows.category_names), 1)
        room = min(max(_MOST_CELLS // width, _LEAST_ROWS), _MOST_ROWS)
        self.seen = min(self.seen, HORIZON) + len(rows)
        size = min(room, len(self.rows) + len(rows))
        new = max(rng.binomial(size, len(rows) / self.seen), size - len(self.rows))
        new = min(new, len(rows))
        parts = (
            self.rows[rng.permutation(len(self.rows))[: size - new]],
            rows[rng.permutation(len(rows))[:new]],
        )
        self.rows = join_common([part for part in parts if len(part)] or [self.rows])

    def restart(self, kept: Rows, recent: Rows, rng: np.random.Generator) -> None:
        """After a move: the recent rows, which outweigh what is kept of the old ones."""
        self.rows, self.seen = kept, len(kept) // 4
        if len(kept) < _LEAST_ROWS:
            self.rows, self.seen = kept[:0], 0
        self.add(recent, rng)
