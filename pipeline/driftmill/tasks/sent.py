"""Keeps each prediction as it was sent, to be scored when its label comes.

A score must rest on a fair sample of the stream. Labels that came unasked or were requested at random are
one. The rows that a policy chose are the hard ones: to score them all would understate the accuracy, and
where every row gets a label anyway, to score none would overstate it. So the same share of them is scored
as of their unasked neighbours have been given a label.
"""

from collections import deque
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from driftmill.config import DEFAULT_PENDING_ROWS
from driftmill.learners.classes import renumbered
from driftmill.state import Stateful

UNASKED, SAMPLED, CHOSEN, CHECK = range(4)
"""Why a row's label was requested. A check is chosen, but is fit to detect drift by."""

_SEGMENT_ROWS = 8192
_NEIGHBOURS = 128
_MOST_OVERDUE = 20_000
_GOLDEN_RATIO = 0.6180339887


def merged_guesses(guesses: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """A classifier's guess starts with three classes: its own and the two baselines'."""
    return np.hstack([renumbered(guesses[:, :3], numbers), guesses[:, 3:]])


class SentSegment(Stateful, stored_as="sent-segment"):
    """Rows that expire together."""

    def __init__(self, start: int, width: int) -> None:
        self.start = start
        self.keys: list[str] = []
        self.guesses = np.zeros((_SEGMENT_ROWS, width))
        self.reasons = np.full(_SEGMENT_ROWS, UNASKED, np.int8)
        self.targets = np.full(_SEGMENT_ROWS, np.nan)
        self.is_scored = np.zeros(_SEGMENT_ROWS, bool)
        self.has_unasked_labels = False

    def chosen_rows_due(self, group: int) -> list[int]:
        """Of one group of neighbours, the chosen rows that should be scored now."""
        rows = slice(group * _NEIGHBOURS, min((group + 1) * _NEIGHBOURS, len(self.keys)))
        unasked, chosen = self.reasons[rows] == UNASKED, self.reasons[rows] >= CHOSEN
        labelled, scored = ~np.isnan(self.targets[rows]), self.is_scored[rows]
        share = int(np.count_nonzero(labelled & unasked)) / max(int(np.count_nonzero(unasked)), 1)
        # Rounds up in some groups and down in others, so that small shares add up right.
        dither = (self.start + rows.start) // _NEIGHBOURS * _GOLDEN_RATIO % 1
        due = int(share * np.count_nonzero(chosen) + dither) - np.count_nonzero(chosen & scored)
        return (rows.start + np.flatnonzero(chosen & labelled & ~scored)[: max(due, 0)]).tolist()


class SentPredictions(Stateful, stored_as="sent-predictions"):
    """What it holds depends on the log alone, so that all operators are scored on the same rows."""

    def __init__(self) -> None:
        self.capacity = DEFAULT_PENDING_ROWS
        self.segments: deque[SentSegment] = deque()
        self.overdue: dict[str, list[float]] = {}
        """For requested rows that have left the segments: the reason, then the guess."""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key: place for each in self.segments for place, key in enumerate(each.keys, each.start)}

    def add(self, keys: list[str], guesses: np.ndarray) -> None:
        places = self._places
        self._fit_width(guesses.shape[1])
        while keys:
            if not self.segments or len(self.segments[-1].keys) == _SEGMENT_ROWS:
                self._open_segment(guesses.shape[1])
            segment = self.segments[-1]
            row, count = len(segment.keys), min(len(keys), _SEGMENT_ROWS - len(segment.keys))
            segment.guesses[row : row + count] = guesses[:count]
            segment.keys += keys[:count]
            places.update(zip(keys, range(segment.start + row, segment.start + row + count), strict=False))
            keys, guesses = keys[count:], guesses[count:]

    def note_requests(self, keys: list[str], at_random: np.ndarray, checks: np.ndarray) -> None:
        for key, is_random, is_check in zip(keys, at_random.tolist(), checks.tolist(), strict=True):
            if found := self._find(key):
                segment, row = found
                if segment.reasons[row] != SAMPLED and np.isnan(segment.targets[row]):
                    segment.reasons[row] = SAMPLED if is_random else CHECK if is_check else CHOSEN

    def settle(
        self, keys: list[str], targets: np.ndarray, fair: np.ndarray
    ) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
        """Takes labels. Returns the keys, targets and guesses to score now, and which labels are checks."""
        checks = np.zeros(len(keys), bool)
        scored: list[tuple[Any, ...]] = []
        due: list[tuple[SentSegment, int]] = []
        groups: dict[tuple[SentSegment, int], None] = {}
        for label, (key, target, is_fair) in enumerate(
            zip(keys, targets.tolist(), fair.tolist(), strict=True)
        ):
            overdue = self.overdue.pop(key, None)
            if found := self._find(key):
                segment, row = found
                if not np.isnan(segment.targets[row]):
                    continue
                segment.targets[row], reason = target, segment.reasons.item(row)
                checks[label] = reason == CHECK
                if is_fair:
                    due.append(found)
                    segment.has_unasked_labels |= reason == UNASKED
                elif reason == UNASKED:
                    segment.reasons[row] = CHOSEN
                groups[segment, row // _NEIGHBOURS] = None
            elif overdue:
                checks[label] = overdue[0] == CHECK
                scored += [(key, target, overdue[1:])] if is_fair else []
        for segment, group in groups:
            if segment.has_unasked_labels:
                due += ((segment, row) for row in segment.chosen_rows_due(group))
        for segment, row in due:
            if not segment.is_scored[row]:
                segment.is_scored[row] = True
                scored.append((segment.keys[row], segment.targets[row], segment.guesses[row]))
        due_keys, due_targets, guesses = ([row[part] for row in scored] for part in range(3))
        return due_keys, np.array(due_targets, float), np.array(guesses), checks

    def _find(self, key: str) -> tuple[SentSegment, int] | None:
        if (place := self._places.get(key)) is None:
            return None
        number, row = divmod(place - self.segments[0].start, _SEGMENT_ROWS)
        return self.segments[number], row

    def correct(self, targets: dict[str, float]) -> None:
        """For labels that have come and may yet be scored. NaN takes one back."""
        for key, target in targets.items():
            if (found := self._find(key)) and not np.isnan(found[0].targets[found[1]]):
                found[0].targets[found[1]] = target

    def merge_classes(self, numbers: np.ndarray) -> None:
        for segment in self.segments:
            segment.targets = renumbered(segment.targets, numbers)
            segment.guesses = merged_guesses(segment.guesses, numbers)
        for row in self.overdue.values():
            row[1:] = merged_guesses(np.array([row[1:]]), numbers)[0].tolist()

    def _fit_width(self, width: int) -> None:
        """A changed setting may add to what a task keeps of a guess, or drop it. Earlier rows get zeros."""
        if not self.segments or self.segments[-1].guesses.shape[1] != width:
            for segment in self.segments:
                segment.guesses = np.pad(segment.guesses, ((0, 0), (0, width)))[:, :width].copy()
            self.overdue = {key: (each + [0.0] * width)[: width + 1] for key, each in self.overdue.items()}

    def _open_segment(self, width: int) -> None:
        start = self.segments[-1].start + _SEGMENT_ROWS if self.segments else 0
        self.segments.append(SentSegment(start, width))
        # The joiner keeps a little more than its capacity.
        while (len(self.segments) - 2) * _SEGMENT_ROWS > self.capacity * 5 // 4:
            self._expire(self.segments.popleft())

    def _expire(self, segment: SentSegment) -> None:
        places = self._places
        for place, key in enumerate(segment.keys, segment.start):
            if places[key] == place:
                del places[key]
        for row in np.flatnonzero(np.isin(segment.reasons, (SAMPLED, CHECK)) & np.isnan(segment.targets)):
            self.overdue[segment.keys[row]] = [segment.reasons.item(row), *segment.guesses[row].tolist()]
        for key in list(islice(self.overdue, max(len(self.overdue) - _MOST_OVERDUE, 0))):
            del self.overdue[key]
