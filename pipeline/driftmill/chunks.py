"""The rows that an operator has predicted but not yet learned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftmill.learners.base import Assessment
from driftmill.rows import Batch
from driftmill.state import Stateful


@dataclass(eq=False)
class Lesson(Stateful):
    """Labelled rows, for a classifier."""

    batch: Batch
    seen: Assessment
    classes: np.ndarray
    fair: np.ndarray
    """Which labels no model chose, so that their errors are the stream's."""
    scored_guess: np.ndarray
    """The prediction to score; -1 for a row that is not this partition's to score, or not fair."""

    def __getitem__(self, which: np.ndarray) -> "Lesson":
        return Lesson(**{name: values[which] for name, values in vars(self).items()})

    @staticmethod
    def join(parts: Sequence["Lesson"]) -> "Lesson":
        if len(parts) == 1:
            return parts[0]
        return Lesson(
            Batch.join([part.batch for part in parts]),
            Assessment.join([part.seen for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.fair for part in parts]),
            np.concatenate([part.scored_guess for part in parts]),
        )


class OpenChunk(Stateful):
    """The learner does not change while a chunk is open, so all its assessments hold when it closes."""

    def __init__(self) -> None:
        self.opened: float | None = None
        self.records = 0
        self.late_labels = 0
        self.lessons: list[Lesson] = []
        self.own_labels = 0
        """How many rows of the lessons are this partition's to count, once they are learned."""
        self.unlabelled: list[tuple[Batch, Assessment]] = []
        """The records that came with no label; for a clusterer, all of them."""

    def join_unlabelled(self) -> tuple[Batch, Assessment]:
        batches, assessments = zip(*self.unlabelled, strict=True)
        return Batch.join(batches), Assessment.join(assessments)
