"""Turns what the two watches see into one alarm for each change."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftmill.drift.errors import ErrorWatch, Rise
from driftmill.drift.inputs import InputWatch
from driftmill.learners.base import Assessment
from driftmill.learners.classifier import Classifier
from driftmill.rows import Rows
from driftmill.state import Stateful

NAMED_FEATURES = 5
_SAME_CHANGE_ROWS = 800
"""Signs that begin within this many records of an alarm belong to its change."""
_LATE_LABEL_ROWS = 2000
"""Further records by which errors may trail an alarm from the inputs, where labels come late."""
_COMPARED_LABELS = 500


@dataclass(eq=False)
class Alarm:
    kind: str
    features: list[str]
    detail: dict[str, Any]


class Monitor(Stateful):
    def __init__(self) -> None:
        self.inputs = InputWatch()
        self.errors = ErrorWatch()
        self.last_kind = ""
        self.last_row = 0

    def watch_inputs(self, rows: Rows, row: int) -> Alarm | None:
        """Takes records, the last of which is the partition's `row`th."""
        if (shift := self.inputs.observe(rows)) is None:
            return None
        kind = "fields" if shift.is_presence else "inputs"
        if not self._is_news(kind, row, _SAME_CHANGE_ROWS):
            return None
        return Alarm(kind, _furthest(shift.heights), {"strength": round(max(shift.heights.values()), 2)})

    def watch_errors(self, classes: np.ndarray, seen: Assessment, fair: np.ndarray, row: int) -> Rise | None:
        """Takes labels before they are learned. A rise calls for action even if its change is known."""
        if seen.choice[0] < 0:
            return None
        return self.errors.observe(classes, seen.choice, seen.confidence, fair, row)

    def explain_rise(self, rise: Rise, learner: Classifier, row: int, is_late: bool) -> Alarm | None:
        """Called once the learner has learned the labels in which errors rose."""
        trails_inputs = self.last_kind != "concept"
        wait = _SAME_CHANGE_ROWS + (trails_inputs and is_late) * _LATE_LABEL_ROWS
        if not self._is_news("concept", row, wait + rise.labels):
            return None
        detail = {
            "error_before": round(rise.error_before, 4),
            "error_after": round(rise.error_after, 4),
            "labels_since": rise.labels,
        }
        return Alarm("concept", _furthest(_class_moves(learner, rise.labels)), detail)

    def _is_news(self, kind: str, row: int, wait: int) -> bool:
        if self.last_kind and row - self.last_row <= wait:
            return False
        self.last_kind, self.last_row = kind, row
        return True


def newest_labelled(learner: Classifier, count: int) -> tuple[Rows, np.ndarray]:
    rows, classes = learner._memory.recall()
    return rows[-count:], classes[-count:]


def _class_moves(learner: Classifier, since: int) -> dict[str, float]:
    """For each field, how far the classes' means have moved in the newest labelled rows."""
    assert learner._encoder is not None
    rows, classes = newest_labelled(learner, since + _COMPARED_LABELS)
    x = learner._encoder.transform(rows)
    is_new = np.arange(len(x)) >= len(x) - since
    moves = np.zeros(x.shape[1])
    for group in np.unique(classes[is_new]):
        new, old = x[is_new & (classes == group)], x[~is_new & (classes == group)]
        # A new class is set against all the earlier rows.
        if len(old := old if len(old) else x[~is_new]):
            moves += (new.mean(axis=0) - old.mean(axis=0)) ** 2 * len(new) * len(old) / (len(new) + len(old))
    moves /= x.var(axis=0) + 1e-6
    fields = learner._encoder.fields
    order = np.argsort(moves, kind="stable")
    return {fields[column]: float(moves[column]) for column in order if moves[column] >= moves.max() / 4}


def _furthest(moves: dict[str, float]) -> list[str]:
    return sorted(filter(None, moves), key=lambda name: -moves[name])[:NAMED_FEATURES]
