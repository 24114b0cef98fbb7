"""One round of corrections, applied to each place that holds labels."""

from dataclasses import replace

import numpy as np

from driftmill.chunks import OpenChunk
from driftmill.corrections.remembered import Remembered
from driftmill.rows import texts


class Amendment:
    """Of several rows under one id, it takes the newest."""

    def __init__(self, targets: dict[str, float]) -> None:
        self.targets = targets
        """The right target of each id; NaN where its label is retracted."""
        self.found: set[str] = set()
        self.changed: set[str] = set()
        self.wrong_targets: set[float] = set()
        self.retracted = Remembered.nothing()

    def revise(self, keys: list[str], targets: np.ndarray) -> np.ndarray | None:
        """These rows' right targets, as floats. None if all are right already."""
        newest = {key: row for row, key in enumerate(keys) if key in self.targets}
        right = targets.astype(np.float64)
        right[list(newest.values())] = [self.targets[key] for key in newest]
        return None if np.array_equal(right, targets, equal_nan=True) else right

    def apply(self, held: Remembered) -> Remembered:
        """Returns the very same object if nothing changes."""
        keys = held.keys()
        self.found |= self.targets.keys() & keys
        if (right := self.revise(keys, held.targets)) is None:
            return held
        self._note(held, keys, right)
        kept = ~np.isnan(right)
        return Remembered(held.rows[kept], right[kept].astype(held.targets.dtype))

    def apply_to_chunk(self, chunk: OpenChunk) -> None:
        """A label that is put right before it is learned leaves no trace, not even a drift alarm."""
        for place, part in reversed(list(enumerate(chunk.labelled))):
            keys = texts(part.batch.ids.tolist())
            self.found |= (here := self.targets.keys() & keys)
            if (right := self.revise(keys, part.targets)) is not None:
                rows = part.batch.identified().rows
                self._note(Remembered(rows, part.targets), keys, right)
                kept = ~np.isnan(right)
                chunk.labelled[place] = replace(part[kept], targets=right[kept].astype(part.targets.dtype))
            self.targets = {key: target for key, target in self.targets.items() if key not in here}
        chunk.labelled = [part for part in chunk.labelled if len(part.targets)]

    def _note(self, held: Remembered, keys: list[str], right: np.ndarray) -> None:
        news = [
            row for row in np.flatnonzero(right != held.targets).tolist() if keys[row] not in self.changed
        ]
        self.changed.update(keys[row] for row in news)
        self.wrong_targets.update(held.targets[news].tolist())
        self.retracted = self.retracted.then(held.only(np.array(news, np.int64)[np.isnan(right[news])]))
