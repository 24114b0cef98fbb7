"""The joiner: a fold over one partition of the log that pairs late labels with their rows."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice, takewhile

import numpy as np

from driftmill.entries import Asked, Entry, Labelled, Labels, Places, Records
from driftmill.join.row_store import Place, RowStore, gather
from driftmill.rows import Id, Label, as_text, texts
from driftmill.state import Stateful

EARLY_SECONDS = 24 * 3600.0
"""How long a label waits for its row."""


@dataclass(eq=False)
class Joined:
    labelled: Labelled | None = None
    """To be appended to every partition of the log."""
    outcomes: Counter[str] = field(default_factory=Counter)
    unused: list[tuple[str, Id, Label]] = field(default_factory=list)
    """Labels that will never be learned, each with its outcome."""

    def give_up(self, outcome: str, row_id: Id, label: Label) -> None:
        self.outcomes[outcome] += 1
        self.unused.append((outcome, row_id, label))


class Joiner(Stateful, stored_as="joiner"):
    """The first label of a row is the one that is learned."""

    def __init__(self, partition: int, capacity: int) -> None:
        self.partition = partition
        self.capacity = capacity
        self.recent = RowStore()
        # Requested rows have shelves of their own, so that a flood of records cannot push them out.
        self.chosen = RowStore()
        self.sampled = RowStore()
        self.early: dict[str, tuple[Id, Label, float]] = {}
        self.answered: dict[str, str] = {}

    def step(self, entry: Entry, offset: int) -> Joined:
        result = Joined()
        if isinstance(entry, Records):
            self._take_records(entry, result)
        elif isinstance(entry, Asked):
            self._take_requests(entry)
        elif isinstance(entry, Labels):
            self._join(entry.ids, entry.labels, entry.time, result)
        if result.labelled:
            # The low bits are left for numbering its parts, should it be too large for one message.
            result.labelled.source_offset = offset << 20
        self._expire(entry.time, result)
        return result

    def _take_records(self, entry: Records, result: Joined) -> None:
        labelled = entry.batch.is_labelled()
        if labelled.all():
            return
        batch = (entry.batch[~labelled] if labelled.any() else entry.batch).with_labels(None)
        keys = texts(batch.ids.tolist())
        # A new row under an old id deserves a label of its own.
        for key in self.answered.keys() & keys if self.answered else ():
            del self.answered[key]
        self.recent.add(keys, batch, self.capacity, entry.time)
        if self.early and (waiting := [self.early.pop(key) for key in keys if key in self.early]):
            self._join([early[0] for early in waiting], [early[1] for early in waiting], entry.time, result)

    def _take_requests(self, entry: Asked) -> None:
        is_open = np.array([key not in self.answered for key in texts(entry.batch.ids.tolist())], bool)
        for shelf, which in (
            (self.sampled, is_open & entry.at_random),
            (self.chosen, is_open & ~entry.at_random),
        ):
            if which.any():
                batch = entry.batch[which]
                shelf.add(texts(batch.ids.tolist()), batch, max(self.capacity // 2, 1), entry.time)

    def _join(self, ids: list[Id], labels: list[Label], time: float, result: Joined) -> None:
        places: list[Place] = []
        found, fair, asked = [], [], []
        for key, row_id, label in zip(texts(ids), ids, labels, strict=True):
            earlier = as_text(self.early[key][1]) if key in self.early else self.answered.get(key)
            if earlier == as_text(label):
                result.outcomes["repeated"] += 1
                continue
            if earlier is not None:
                result.give_up("conflicting", row_id, label)
                continue
            recent, sampled, chosen = self.recent.take(key), self.sampled.take(key), self.chosen.take(key)
            if place := recent or sampled or chosen:
                self.answered[key] = as_text(label)
                places.append(place)
                found.append(label)
                fair.append(sampled is not None or chosen is None)
                asked.append(sampled is not None or chosen is not None)
            else:
                self.early[key] = row_id, label, time
                result.outcomes["early"] += 1
        if places:
            batch = gather(places).with_labels(found)
            times, numbers = [place.time for place in places], [place.number for place in places]
            stood = Places(np.array(times), np.array(numbers), np.array(asked))
            result.labelled = Labelled(time, batch, np.array(fair), self.partition, places=stood)
            result.outcomes["joined"] += len(places)

    def _expire(self, now: float, result: Joined) -> None:
        if len(self.answered) > self.capacity * 5 // 4:
            self.answered = dict(islice(self.answered.items(), len(self.answered) - self.capacity, None))
        stale = sum(1 for _ in takewhile(lambda early: now - early[2] > EARLY_SECONDS, self.early.values()))
        for key in list(islice(self.early, max(stale, len(self.early) - self.capacity))):
            row_id, label, _ = self.early.pop(key)
            result.give_up("unmatched", row_id, label)
