"""Deals records to their partitions, and copies of the labelled ones to all the others."""

from collections.abc import Iterator

import numpy as np

from driftmill.rows import Batch
from driftmill.token_bucket import TokenBucket

COPIES_A_ROW = 0.5
"""Copies that a partition takes for each of its own rows that has no label. It learns the others anyway."""
SAVED_COPIES = 10_000
"""What a partition starts with and can save up, so that a young model gets every label."""
_STEP_ROWS = 200


class Sharing:
    def __init__(self, partitions: int) -> None:
        self._copies = [TokenBucket(SAVED_COPIES) for _ in range(partitions)]

    def deal(self, batch: Batch, homes: np.ndarray) -> Iterator[tuple[int, Batch, bool]]:
        """Yields a partition, rows for it, and whether they are copies to learn only."""
        labelled = batch.is_labelled()
        # Short steps bring a label to the other partitions about when its own learns it.
        is_shared = labelled.any() and (not labelled.all() or any(each.credit >= 1 for each in self._copies))
        step = _STEP_ROWS * len(self._copies) if is_shared else max(len(batch), 1)
        for start in range(0, len(batch), step):
            which = slice(start, start + step)
            for partition, copies in enumerate(self._copies):
                own = start + np.flatnonzero(homes[which] == partition)
                others = start + np.flatnonzero(labelled[which] & (homes[which] != partition))
                copies.earn(COPIES_A_ROW * int((~labelled[own]).sum()))
                if len(others) > copies.credit:
                    others = others[np.linspace(0, len(others) - 1, int(copies.credit)).astype(int)]
                copies.spend(len(others))
                if len(own):
                    yield partition, batch[own], False
                if len(others):
                    yield partition, batch[others], True
