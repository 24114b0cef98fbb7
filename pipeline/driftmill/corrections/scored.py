"""The newest scored labels beside what was predicted, so that their scores can be worked out again."""

import numpy as np

from driftmill.corrections.amendment import Amendment
from driftmill.learners.classes import renumbered
from driftmill.rows import texts
from driftmill.state import Stateful
from driftmill.tasks.base import Task
from driftmill.tasks.sent import merged_guesses

SCORED_ROWS = 7500
"""As many as a replay buffer can hold."""
_SLACK_ROWS = 2500
_MOST_PARTS = 256


class ScoredLabels(Stateful, stored_as="scored-labels"):
    def __init__(self) -> None:
        self.parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        """Ids, targets and guesses. The target of a retracted label is NaN."""
        self.rows = 0

    def add(self, ids: np.ndarray, targets: np.ndarray, guesses: np.ndarray) -> None:
        if self.parts and (width := guesses.shape[1]) != self.parts[-1][2].shape[1]:
            # A changed setting has added to what the task keeps of a guess, or dropped it.
            self.parts = [
                (*part[:2], np.pad(part[2], ((0, 0), (0, width)))[:, :width].copy()) for part in self.parts
            ]
        self.parts.append((ids, targets, guesses))
        self.rows += len(ids)

    def trim(self, task: Task) -> None:
        """Called when the task has scored them all."""
        if self.rows > SCORED_ROWS + _SLACK_ROWS or len(self.parts) > _MOST_PARTS:
            ids, targets, guesses = self._joined()
            if cut := max(self.rows - SCORED_ROWS, 0):
                task.fix_scores(*_standing(targets[:cut], guesses[:cut]))
            self.parts, self.rows = [(ids[cut:], targets[cut:], guesses[cut:])], self.rows - cut

    def amend(self, amendment: Amendment, task: Task) -> None:
        if self.parts:
            ids, targets, guesses = self._joined()
            if (right := amendment.revise(texts(ids.tolist()), targets)) is not None:
                task.rescore(_standing(targets, guesses), _standing(right, guesses))
                self.parts = [(ids, right, guesses)]

    def merge_classes(self, numbers: np.ndarray, task: Task) -> None:
        """`numbers` has each class's new number."""
        ids, targets, guesses = self._joined() if self.parts else (np.empty(0), np.empty(0), np.empty((0, 3)))
        nothing = targets[:0], guesses[:0]
        task.rescore(_standing(targets, guesses), nothing)
        task.merge_scores(numbers)
        targets, guesses = renumbered(targets, numbers), merged_guesses(guesses, numbers)
        task.rescore(nothing, _standing(targets, guesses))
        self.parts = [(ids, targets, guesses)] if len(ids) else []

    def _joined(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ids, targets, guesses = map(np.concatenate, zip(*self.parts, strict=True))
        return ids, targets, guesses


def _standing(targets: np.ndarray, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    stands = ~np.isnan(targets)
    return (targets, guesses) if stands.all() else (targets[stands], guesses[stands])
