"""Corrections that an operator has taken and not yet applied, or could not apply."""

from itertools import islice

import numpy as np

from driftmill.corrections.remembered import Remembered
from driftmill.entries import Corrected
from driftmill.model.model import BUFFER_ROWS
from driftmill.rows import Id, Label, Rows, texts
from driftmill.state import Stateful

MOST_PENDING = 20_000
_PATIENCE_SECONDS = 60.0

Correction = tuple[Id, Label | None]
"""None is a retraction."""
Waiting = tuple[Id, Label | None, bool, bool]
"""A correction, whether its row is this partition's, and whether that row is known to have come."""


class PendingCorrections(Stateful, stored_as="pending-corrections"):
    def __init__(self) -> None:
        self.waiting: dict[str, Waiting] = {}
        """Each id's last correction."""
        self.missed: dict[str, tuple[Id, Label | None, float]] = {}
        """Those whose row was not found, and since when. It may only be late."""
        self.retracted: dict[str, None] = {}
        self.retracted_rows: Rows | None = None
        """For a label that follows the retraction."""

    def take(self, entry: Corrected, is_own: bool) -> None:
        for key, row_id, label, is_known in zip(
            texts(entry.ids), entry.ids, entry.labels, entry.are_known, strict=True
        ):
            self.missed.pop(key, None)
            self.waiting[key] = row_id, label, is_own, is_known

    def note_new_labels(self, ids: np.ndarray) -> None:
        """What was said of an id before its label came was meant for another row, or will be said again."""
        if self.waiting or self.missed or self.retracted:
            keys = texts(ids.tolist())
            for held in (self.waiting, self.missed, self.retracted):
                for key in held.keys() & keys:
                    del held[key]

    def keep_retracted(self, newer: Remembered) -> None:
        self.retracted |= dict.fromkeys(newer.keys())
        self.retracted = dict.fromkeys(list(self.retracted)[-BUFFER_ROWS:])
        self.retracted_rows = _newest(self._retracted().then(newer), self.retracted).rows

    def restore(self, targets: dict[str, float]) -> Remembered:
        """Gives retracted rows their new targets."""
        rows = _newest(self._retracted(), targets)
        for key in targets:
            del self.retracted[key]
        return Remembered(rows.rows, np.array([targets[key] for key in rows.keys()]))  # noqa: SIM118

    def give_up(self, now: float, is_quiet: bool) -> list[Correction]:
        """A quiet stream has no backlog in which the rows could still be."""
        late = sum(is_quiet or now - since > _PATIENCE_SECONDS for *_, since in self.missed.values())
        keys = list(islice(self.missed, max(late, len(self.missed) - MOST_PENDING)))
        return [self.missed.pop(key)[:2] for key in keys]

    def _retracted(self) -> Remembered:
        if self.retracted_rows is None:
            return Remembered.nothing()
        return Remembered(self.retracted_rows, np.zeros(len(self.retracted_rows)))


def _newest(held: Remembered, wanted: dict[str, None] | dict[str, float]) -> Remembered:
    keys = held.keys()
    rows = {key: row for row, key in enumerate(keys) if key in wanted}
    return held.only(np.array(sorted(rows.values()), np.int64))
