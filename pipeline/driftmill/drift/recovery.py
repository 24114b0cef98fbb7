"""What is done about a change of concept: forget, or bring back an earlier model, if that proves better.

Neither is done on faith. The changed model runs beside the unchanged one on the next labels, and whichever
leads makes the predictions.
"""

import copy
from dataclasses import dataclass

import numpy as np

from driftmill import state
from driftmill.drift.class_means import newest_labelled
from driftmill.drift.errors import Rise
from driftmill.learners.base import Notice
from driftmill.learners.classes import ClassTable
from driftmill.learners.classifier import Classifier
from driftmill.model.replay_buffer import ReplayBuffer
from driftmill.rows import Rows
from driftmill.state import Stateful

ARCHIVE_MODELS = 4
ARCHIVE_BYTES = 16 * 2**20
_ROWS_A_RESPONSE = 6000
_SAVED_RESPONSES = 8.0
"""Responses are earned by records, which bounds their cost on a stream that never settles."""
_SHARP_RISE = 0.15
_TRIAL_LABELS = 500
_LEAD = 1.5
"""Standard errors by which the rival must lead to take over."""
_ROUT = 3.0
"""Standard errors by which it must trail for the trial to end early."""
_LEAST_KEPT = 10
_RUINED_ERROR = 0.6
"""A model that has come to this error rate is not worth a head start over one that has forgotten."""
_RUIN_PRICE = 0.25


@dataclass(eq=False)
class Archived(Stateful, stored_as="archived"):
    """A model at rest. Its memory is most of its size and is never changed in place, so that is shared."""

    model: bytes
    memory: ReplayBuffer
    error: float
    """Its error rate while its concept lasted."""

    @classmethod
    def of(cls, learner: Classifier, error: float) -> "Archived":
        bare = copy.copy(learner)
        del bare._memory
        return cls(state.dumps(bare), learner._memory.copy(), error)

    @property
    def size(self) -> int:
        return len(self.model) + self.memory.size

    def revive(self) -> Classifier:
        learner: Classifier = state.loads(self.model)
        learner._memory = self.memory.copy()
        return learner


@dataclass(eq=False)
class ShadowTest(Stateful, stored_as="shadow-test"):
    rival: Classifier
    action: str
    """The notice to give if the changed model is in charge at some point; empty once given."""
    labels: int = 0
    wins: int = 0
    losses: int = 0
    """Labels since the lead last changed that only the rival had right, and only wrong."""


class Recovery(Stateful, stored_as="recovery"):
    def __init__(self) -> None:
        self.archive: list[Archived] = []
        self.trial: ShadowTest | None = None
        self.credit = _SAVED_RESPONSES
        self.row = 0

    def prepare(self, learner: Classifier, rise: Rise, row: int) -> bool:
        """Says whether to respond. Called before the learner learns the labels in which errors rose."""
        self.credit = min(self.credit + (row - self.row) / _ROWS_A_RESPONSE, _SAVED_RESPONSES)
        self.row = row
        price = _RUIN_PRICE if _is_ruin(rise) else 1.0
        # Slight rises leave credit for the sharp ones.
        if self.credit < (price if _is_sharp(rise) else _SAVED_RESPONSES / 2):
            return False
        self.credit -= price
        if _is_sharp(rise):
            self.archive.append(Archived.of(learner, rise.error_before))
        return True

    def respond(self, learner: Classifier, rise: Rise) -> list[Notice]:
        """Starts a trial, once the learner has learned those labels."""
        rival = self._recall(learner, rise) if _is_sharp(rise) else None
        has_won = rival is not None
        if rival is None:
            rival = Archived.of(learner, rise.error_after).revive()
            rival._forget(max(rise.labels, _LEAST_KEPT))
        self.trial = ShadowTest(rival, "model-recalled" if has_won else "model-forgot")
        self._trim_archive()
        return _take_over(self.trial, learner) if has_won or _is_ruin(rise) else []

    def judge(self, learner: Classifier, rows: Rows, classes: np.ndarray, guess: np.ndarray) -> list[Notice]:
        """Has the rival predict and learn labelled rows that the learner has just predicted and learned."""
        if (trial := self.trial) is None:
            return []
        rival_right, right = _test_and_teach(trial.rival, learner, rows, classes), guess == classes
        trial.labels += len(classes)
        trial.wins += int(np.count_nonzero(rival_right & ~right))
        trial.losses += int(np.count_nonzero(right & ~rival_right))
        lead = (trial.wins - trial.losses) / np.sqrt(trial.wins + trial.losses + 1)
        if lead < -_ROUT or trial.labels >= _TRIAL_LABELS:
            self.trial = None
        return _take_over(trial, learner) if lead > _LEAD else []

    def _recall(self, learner: Classifier, rise: Rise) -> Classifier | None:
        """The archived model that does best since the change, if it is about as good as it ever was."""
        rows, classes = newest_labelled(learner, rise.labels)
        best, least = None, rise.error_after - 2 * np.sqrt(0.5 / len(classes))
        for archived in self.archive[:-1]:
            model = archived.revive()
            error = float(np.mean(model._assess(rows).choice != classes))
            if error < least and error <= archived.error + (rise.error_after - archived.error) / 4:
                best, least = (archived, model), error
        if best is None:
            return None
        self.archive.remove(best[0])
        _test_and_teach(best[1], learner, rows, classes)
        return best[1]

    def _trim_archive(self) -> None:
        self.archive = [kept for kept in self.archive if kept.size <= ARCHIVE_BYTES][-ARCHIVE_MODELS:]
        while sum(archived.size for archived in self.archive) > ARCHIVE_BYTES:
            del self.archive[0]


def _is_sharp(rise: Rise) -> bool:
    """Whether the concepts on either side differ enough to be worth a model each."""
    return rise.error_after > max(2 * rise.error_before, rise.error_before + _SHARP_RISE)


def _is_ruin(rise: Rise) -> bool:
    return rise.error_after > _RUINED_ERROR > 2 * rise.error_before


def _test_and_teach(rival: Classifier, learner: Classifier, rows: Rows, classes: np.ndarray) -> np.ndarray:
    # Classes are only ever added, so an earlier model's numbers hold in today's table.
    rival._classes = learner._classes
    seen = rival._assess(rows)
    rival._learn(rows, classes, seen)
    rival._take_notices()
    # A table held twice would be restored as two, which then part.
    rival._classes = ClassTable()
    return seen.choice == classes


def _take_over(trial: ShadowTest, learner: Classifier) -> list[Notice]:
    """Exchanges the two models' contents, so that whoever holds the learner goes on holding the live one."""
    rival = trial.rival
    rival._classes = learner._classes
    rival._notices = learner._take_notices()
    # What others derived from the old encoding is void.
    rival._encoding_version = max(rival._encoding_version, learner._encoding_version) + 1
    learner.__dict__, rival.__dict__ = rival.__dict__, learner.__dict__
    rival._classes = ClassTable()
    notices = [Notice(trial.action, {"labels_tried": trial.labels})] if trial.action else []
    trial.action, trial.wins, trial.losses = "", 0, 0
    return notices
