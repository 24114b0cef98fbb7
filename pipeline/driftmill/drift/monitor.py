"""Turns what the two detectors see into one alarm for each change."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftmill.chunks import LabelledBatch
from driftmill.drift.class_means import field_moves, have_moved
from driftmill.drift.copies import CopyFilter
from driftmill.drift.errors import ErrorDriftDetector, Rise
from driftmill.drift.inputs import InputDriftDetector
from driftmill.model.model import Model
from driftmill.rows import Rows
from driftmill.state import Stateful
from driftmill.tasks.base import Task
from driftmill.token_bucket import TokenBucket

NAMED_FEATURES = 5
_SAME_CHANGE_ROWS = 800
"""Signs that begin within this many records of an alarm belong to its change."""
_LATE_LABEL_ROWS = 2000
"""Further records by which errors may trail an alarm from the inputs, where labels come late."""
_COMPARED_LABELS = 1200
_ROWS_A_LOOK = 1000
_SAVED_LOOKS = 13
"""Comparing the classes' means is dear, so looks at them are earned by records."""


@dataclass(eq=False)
class Alarm:
    kind: str
    features: list[str]
    detail: dict[str, Any]


class Monitor(Stateful, stored_as="monitor", version=2):
    def __init__(self) -> None:
        self.inputs = InputDriftDetector()
        self.errors = ErrorDriftDetector()
        self.record_copies, self.label_copies = CopyFilter(), CopyFilter()
        self.last_kind = ""
        self.last_row = 0
        self.looks = TokenBucket(_SAVED_LOOKS * _ROWS_A_LOOK)
        self.look_row = 0

    def watch_inputs(self, rows: Rows, row: int) -> Alarm | None:
        """Takes records, the last of which is the partition's `row`th."""
        rows = rows[self.record_copies.counted(rows)]
        if not len(rows) or (shift := self.inputs.observe(rows)) is None:
            return None
        kind = "fields" if shift.is_presence else "inputs"
        if not self._is_news(kind, row, _SAME_CHANGE_ROWS):
            return None
        return Alarm(kind, _furthest(shift.heights), {"strength": round(max(shift.heights.values()), 2)})

    def watch_errors(self, labelled: LabelledBatch, task: Task, model: Model, row: int) -> Rise | None:
        """Takes labels before they are learned. A rise calls for action even if its change is known."""
        if not (model.is_fitted and task.watches_errors):
            return None
        inference, strata = labelled.inference, task.strata(labelled.targets)
        wrong, guesses = task.is_wrong(labelled.targets, inference), task.strata(inference.choice)
        counted = self.label_copies.counted(labelled.batch.rows, labelled.targets)
        wrong, guesses, confidence = wrong[counted], guesses[counted], inference.confidence[counted]
        fair = labelled.fair[counted]
        if not len(fair) or (rise := self.errors.observe(wrong, guesses, confidence, fair, row)) is None:
            return None
        rise.labels = self.label_copies.rows_behind(rise.labels)
        if rise.is_certain:
            return rise
        # A model that adapts quickly errs too briefly to prove a change. The classes stay where they moved.
        self.looks.earn(row - self.look_row)
        self.look_row = row
        if not self.looks.try_spend(_ROWS_A_LOOK):
            return None
        count = min(rise.labels + _COMPARED_LABELS, self.label_copies.rows_behind(self.errors.since))
        x, classes = _newest_encoded(task, model, count - len(strata))
        x, classes = np.vstack([x, inference.x]), np.concatenate([classes, strata])
        if model.encoder is not None:
            # A sparse model is surer of rows that it has learned than of new ones, which is no move.
            x = x[:, : model.encoder.fixed_width]
        if len(x) < 2 * rise.labels or not have_moved(x, classes, rise.labels):
            return None
        self.errors.start_afresh()
        return rise

    def explain_rise(self, rise: Rise, task: Task, model: Model, row: int, is_late: bool) -> Alarm | None:
        """Called once the model has learned the labels in which errors rose."""
        trails_inputs = self.last_kind != "concept"
        wait = _SAME_CHANGE_ROWS + (trails_inputs and is_late) * _LATE_LABEL_ROWS
        if not self._is_news("concept", row, wait + rise.labels):
            return None
        detail = {
            "error_before": round(rise.error_before, 4),
            "error_after": round(rise.error_after, 4),
            "labels_since": rise.labels,
        }
        x, classes = _newest_encoded(task, model, rise.labels + _COMPARED_LABELS)
        return Alarm("concept", _furthest(field_moves(x, classes, rise.labels, model.fields)), detail)

    def _is_news(self, kind: str, row: int, wait: int) -> bool:
        if self.last_kind and row - self.last_row <= wait:
            return False
        self.last_kind, self.last_row = kind, row
        return True


def _newest_encoded(task: Task, model: Model, count: int) -> tuple[np.ndarray, np.ndarray]:
    rows, targets = model.newest_labelled(max(count, 1))
    return model.encode(rows), task.strata(targets)


def _furthest(moves: dict[str, float]) -> list[str]:
    return sorted(filter(None, moves), key=lambda name: -moves[name])[:NAMED_FEATURES]
