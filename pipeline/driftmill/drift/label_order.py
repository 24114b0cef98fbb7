"""Tells the order in which late labels arrive from the order of the stream.

Learners and the drift detector take the newest labels for the stream's present. Two kinds of late label
are not: those of rows far behind others already learned, and a block, which is a long run of one class
picked from among other rows, as a rule picks them.
"""

import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftmill.chunks import LabelledBatch
from driftmill.drift.errors import Rise
from driftmill.entries import Labelled, Places
from driftmill.model.model import BUFFER_ROWS, Model
from driftmill.state import Stateful
from driftmill.tasks.base import Task
from driftmill.token_bucket import TokenBucket

_NUMBER_BITS = 20
_LAST_NUMBER = (1 << _NUMBER_BITS) - 1
_BEHIND = 500
"""Labels of later rows that must have come first. Less disorder than this does no harm."""
_CHANCE = 1e-4
"""A run less likely than this, for a class of its share, is no accident."""
_COMMON_SHARE = 0.9
_SKIPPING_SHARE = 0.1
"""Of a run's labels, those that must pass over rows. With fewer, it is a burst in the stream itself."""
_LONG_BLOCK = 20
_ROWS_A_REBUILD, _SAVED_REBUILDS = 2500, 8
_CHANGE_ERRORS = 250
"""Errors among blocks that show a change of concept. Fewer may be a wrong rule or two."""
_CHANGE_RISE = 0.15


class Arrival(NamedTuple):
    """Of one chunk's labels."""

    is_stray: np.ndarray
    """Which are behind or in a block, and so say nothing of the stream's present."""
    is_block: bool


def _sort_keys(places: Places) -> np.ndarray:
    """Times compare across partitions, and numbers order the rows of one millisecond."""
    return (places.times * 1000).astype(np.int64) << _NUMBER_BITS | places.numbers & _LAST_NUMBER


def in_stream_order(entry: Labelled) -> Labelled:
    if entry.places is None or (np.diff(keys := _sort_keys(entry.places)) >= 0).all():
        return entry
    order = np.argsort(keys, kind="stable")
    return replace(entry, batch=entry.batch[order], fair=entry.fair[order], places=entry.places[order])


class LabelOrder(Stateful, stored_as="label-order"):
    """Its arrays follow the newest labels in the replay buffer, and then those of the open chunk."""

    def __init__(self) -> None:
        self.keys = np.empty(0, np.int64)
        self.strata = np.empty(0, np.int16)
        self.wrong = np.empty(0, bool)
        self.open: list[tuple[np.ndarray, np.ndarray]] = []
        """The open chunk's keys, and which of its labels passed over rows."""
        self.last_numbers: dict[int, int] = {}
        self.run = (-1, 0, 0, False)
        """The newest labels of one class: the class, how many, how many skipped, and whether a block."""
        self.behind = 0
        """Labels in a row that were behind."""
        self.is_misled = False
        """Whether the learner has taken an order that is far from the stream's."""
        self.rebuilds = TokenBucket(_SAVED_REBUILDS)

    def add(self, count: int, time: float) -> None:
        """Takes labels that came with their records."""
        key = int(time * 1000) << _NUMBER_BITS | _LAST_NUMBER
        self.open.append((np.full(count, key), np.zeros(count, bool)))

    def add_late(self, places: Places, home: int) -> None:
        """Takes labels of the rows of one partition."""
        if len(places):
            steps = np.diff(places.numbers, prepend=self.last_numbers.get(home, -1))
            self.last_numbers[home] = int(places.numbers[-1])
            self.open.append((_sort_keys(places), (steps != 1) & ~places.were_asked))

    def close(self, labelled: LabelledBatch, task: Task, is_late: bool) -> Arrival:
        """Takes the open chunk's labels, before they are learned."""
        targets = labelled.targets
        if not task.needs_labels:
            self.open = []
            return Arrival(np.zeros(len(targets), bool), False)
        if task.labels_are_classes:
            strata, wrong = task.strata(targets), task.is_wrong(targets, labelled.inference)
        else:
            strata, wrong = np.zeros(len(targets), np.int64), np.zeros(len(targets), bool)
        count, earlier = len(strata), len(self.keys)
        # A chunk that the last release left open has labels with no key.
        self.open.insert(0, (np.zeros(count, np.int64), np.zeros(count, bool)))
        keys, skips = (np.concatenate(each)[-count:] for each in zip(*self.open, strict=True))
        self.open = []
        behind = blocks = np.zeros(count, bool)
        if is_late:
            if earlier > _BEHIND:
                behind = keys < np.partition(self.keys, -_BEHIND)[-_BEHIND]
            blocks = self._find_blocks(strata, skips | behind)
            self.behind = self.behind + count if behind.all() else int(behind[::-1].argmin())
            self.rebuilds.earn(count / _ROWS_A_REBUILD)
        is_block = bool(blocks.any()) and max(blocks.sum(), self.run[1] * self.run[3]) >= _LONG_BLOCK
        if earlier and (self.behind >= _BEHIND or (is_block and keys.min() < self.keys.max())):
            self.is_misled = True
        kept = slice(-BUFFER_ROWS, None)
        self.keys = np.concatenate([self.keys[kept], keys])
        self.strata = np.concatenate([self.strata[kept], strata.astype(np.int16)])
        self.wrong = np.concatenate([self.wrong[kept], wrong])
        return Arrival(behind | blocks, is_block)

    def explains(self, rise: Rise) -> bool:
        """Whether the errors that rose lie in what may be the start of a block."""
        stratum, length, skips, _ = self.run
        is_picked = length >= rise.labels and skips >= _SKIPPING_SHARE * length
        return is_picked and bool(self._shares(np.array([stratum]))[0] < _COMMON_SHARE)

    def sort(self, model: Model) -> None:
        """Puts the newest labels, which the model has learned, in the stream's order."""
        order = np.argsort(self.keys, kind="stable")
        self.keys, self.strata, self.wrong = self.keys[order], self.strata[order], self.wrong[order]
        model.buffer.reorder(order)

    def is_rebuild_due(self, records: int, is_quiet: bool) -> bool:
        """A quiet stream has the time for one; a busy one must earn it."""
        self.rebuilds.earn(records / _ROWS_A_REBUILD)
        return self.is_misled and (is_quiet or self.rebuilds.try_spend(1))

    def rebuild(self, model: Model, may_forget: bool) -> Rise | None:
        """Has the model learn its buffer again, in the stream's order. Returns any change that shows."""
        self.is_misled, self.behind = False, 0
        self.sort(model)
        rise = self._find_change()
        model.forget(rise.labels if rise and may_forget else sys.maxsize)
        return rise

    def _find_change(self) -> Rise | None:
        """A change of concept that blocks hid: many errors in the newest rows, in several known classes."""
        wrong, strata = self.wrong[::-1], self.strata[::-1]
        count = int(np.cumsum(wrong - wrong.mean() - _CHANGE_RISE / 2).argmax()) + 1
        if len(wrong) - count < _CHANGE_ERRORS:
            return None
        before, after = float(wrong[count:].mean()), float(wrong[:count].mean())
        errors = np.bincount(strata[:count][wrong[:count]], minlength=strata.max() + 1)
        errors[np.bincount(strata[count:], minlength=len(errors)) < _LONG_BLOCK] = 0
        is_wide = errors.sum() >= _CHANGE_ERRORS and errors.max() < _COMMON_SHARE * errors.sum()
        if not (is_wide and after > max(2 * before, before + _CHANGE_RISE)):
            return None
        self.keys, self.strata = self.keys[-count:], self.strata[-count:]
        self.wrong = np.zeros(count, bool)
        return Rise(count, before, after)

    def _shares(self, strata: np.ndarray) -> np.ndarray:
        return (np.bincount(self.strata, minlength=strata.max() + 1)[strata] + 1) / (len(self.strata) + 1)

    def _find_blocks(self, strata: np.ndarray, skips: np.ndarray) -> np.ndarray:
        stratum, length, skipped, was_block = self.run
        starts = np.diff(strata, prepend=stratum) != 0
        # Run 0 is the one that was under way.
        runs, classes = np.cumsum(starts), np.append(max(stratum, 0), strata[starts])
        lengths, skipping = np.bincount(runs), np.bincount(runs, skips)
        lengths[0], skipping[0] = lengths[0] + length, skipping[0] + skipped
        shares = self._shares(classes)
        is_unlikely = (shares < _COMMON_SHARE) & (lengths * np.log(shares) < np.log(_CHANCE))
        is_unlikely[0] |= was_block
        is_block = is_unlikely & (skipping >= np.maximum(_SKIPPING_SHARE * lengths, 2))
        self.run = int(classes[-1]), int(lengths[-1]), int(skipping[-1]), bool(is_block[-1])
        return is_block[runs]
