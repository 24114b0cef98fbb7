"""What is done about a change of concept: forget, or bring back an earlier model, if that proves better.

Neither is done on faith. The changed model runs beside the unchanged one on the next labels, and whichever
leads makes the predictions.
"""

from dataclasses import dataclass

import numpy as np

from driftmill.chunks import LabelledBatch
from driftmill.drift.errors import Rise
from driftmill.model.inference import Notice
from driftmill.model.model import Model
from driftmill.rows import Rows
from driftmill.state import Stateful
from driftmill.tasks.base import Task
from driftmill.token_bucket import TokenBucket

ARCHIVE_MODELS = 4
ARCHIVE_BYTES = 16 * 2**20
_ROWS_A_RESPONSE = 6000
_SAVED_RESPONSES = 8.0
"""Responses are earned by records, which bounds their cost on a stream that never settles."""
_SHARP_RISE = 0.15
_TEST_LABELS = 500
_LEAD = 1.5
"""Standard errors by which the rival must lead to take over."""
_WARY_LEAD = 2.5
"""The same, to make a model forget that would soon recover by itself."""
_ROUT = 3.0
"""Standard errors by which it must trail for the test to end early."""
_LEAST_KEPT = 10
_RUINED_ERROR = 0.6
"""A model that has come to this error rate is not worth a head start over one that has forgotten."""
_RUIN_PRICE = 0.25


@dataclass(eq=False)
class Archived(Stateful, stored_as="archived", version=2):
    model: Model
    size: int
    error: float
    """Its error rate while its concept lasted."""


@dataclass(eq=False)
class ShadowTest(Stateful, stored_as="shadow-test", version=2):
    rival: Model
    action: str
    """The notice to give if the changed model is in charge at some point; empty once given."""
    labels: int = 0
    wins: int = 0
    losses: int = 0
    """Labels since the lead last changed that only the rival had right, and only wrong."""

    def swap(self, model: Model) -> tuple[Model, list[Notice]]:
        """Puts the rival in charge, and makes this model the rival."""
        leader, self.rival = self.rival, model
        leader.succeed(model)
        notices = [Notice(self.action, {"labels_tried": self.labels})] if self.action else []
        self.action, self.wins, self.losses = "", 0, 0
        return leader, notices


class Adaptation(Stateful, stored_as="adaptation", version=2):
    """`respond` and `compare` return the model to be in charge, and any notice of a change."""

    def __init__(self) -> None:
        self.archive: list[Archived] = []
        self.test: ShadowTest | None = None
        self.responses = TokenBucket(_SAVED_RESPONSES)
        self.row = 0

    def prepare(self, model: Model, rise: Rise, row: int) -> bool:
        """Says whether to respond. Called before the model learns the labels in which errors rose."""
        self.responses.earn((row - self.row) / _ROWS_A_RESPONSE)
        self.row = row
        price = _RUIN_PRICE if _is_ruin(rise) else 1.0
        # Slight rises leave credit for the sharp ones.
        if self.responses.credit < (price if _is_sharp(rise) else _SAVED_RESPONSES / 2):
            return False
        self.responses.spend(price)
        if _is_sharp(rise):
            self.archive.append(Archived(model.copy(), model.stored_bytes(), rise.error_before))
        return True

    def respond(self, task: Task, model: Model, rise: Rise) -> tuple[Model, list[Notice]]:
        """Starts a shadow test, once the model has learned those labels."""
        rival = self._recall(task, model, rise) if _is_sharp(rise) else None
        has_won = rival is not None
        if rival is None:
            rival = model.copy()
            rival.forget(max(rise.labels, _LEAST_KEPT))
        self.test = ShadowTest(rival, "model-recalled" if has_won else "model-forgot")
        self._trim_archive()
        cannot_wait = _is_ruin(rise) and not model.learner.has_short_memories
        return self.test.swap(model) if has_won or cannot_wait else (model, [])

    def compare(self, task: Task, model: Model, labelled: LabelledBatch) -> tuple[Model, list[Notice]]:
        """Has the rival predict and learn labelled rows that the model has just predicted and learned."""
        if (test := self.test) is None:
            return model, []
        rival_wrong = _test_then_train(task, test.rival, labelled.batch.rows, labelled.targets)
        wrong = task.is_wrong(labelled.targets, labelled.inference)
        test.labels += len(wrong)
        test.wins += int(np.count_nonzero(wrong & ~rival_wrong))
        test.losses += int(np.count_nonzero(rival_wrong & ~wrong))
        lead = (test.wins - test.losses) / np.sqrt(test.wins + test.losses + 1)
        if lead < -_ROUT or test.labels >= _TEST_LABELS:
            self.test = None
        needed = _WARY_LEAD if test.action and model.learner.has_short_memories else _LEAD
        return test.swap(model) if lead > needed else (model, [])

    def end_test(self) -> None:
        """Labels that are out of order cannot say which model suits the present."""
        self.test = None

    def _recall(self, task: Task, model: Model, rise: Rise) -> Model | None:
        """The archived model that does best since the change, if it is about as good as it ever was."""
        rows, targets = model.newest_labelled(rise.labels)
        best, least = None, rise.error_after - 2 * np.sqrt(0.5 / len(targets))
        for archived in self.archive[:-1]:
            error = float(np.mean(task.is_wrong(targets, archived.model.infer(rows))))
            if error < least and error <= archived.error + (rise.error_after - archived.error) / 4:
                best, least = archived, error
        if best is None:
            return None
        self.archive.remove(best)
        _test_then_train(task, best.model, rows, targets)
        return best.model

    def _trim_archive(self) -> None:
        self.archive = [kept for kept in self.archive if kept.size <= ARCHIVE_BYTES][-ARCHIVE_MODELS:]
        while sum(archived.size for archived in self.archive) > ARCHIVE_BYTES:
            del self.archive[0]


def _is_sharp(rise: Rise) -> bool:
    """Whether the concepts on either side differ enough to be worth a model each."""
    return rise.error_after > max(2 * rise.error_before, rise.error_before + _SHARP_RISE)


def _is_ruin(rise: Rise) -> bool:
    return rise.error_after > _RUINED_ERROR > 2 * rise.error_before


def _test_then_train(task: Task, rival: Model, rows: Rows, targets: np.ndarray) -> np.ndarray:
    """Returns which rows the rival had wrong."""
    inference = rival.infer(rows)
    task.learn(rival, rows, targets, inference)
    rival.learner.take_notices()
    return task.is_wrong(targets, inference)
