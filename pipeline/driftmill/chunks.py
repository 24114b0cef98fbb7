"""The rows that an operator has predicted but not yet learned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftmill.learners.base import Inference
from driftmill.rows import Batch
from driftmill.state import Stateful


@dataclass(eq=False)
class LabelledBatch(Stateful, stored_as="labelled-batch"):
    """Labelled rows, for a classifier."""

    batch: Batch
    seen: Inference
    classes: np.ndarray
    fair: np.ndarray
    """Which labels no model chose, so that their errors are the stream's."""
    scored_guess: np.ndarray
    """The prediction to score; -1 for a row that is not this partition's to score, or not fair."""

    def __getitem__(self, which: np.ndarray) -> "LabelledBatch":
        return LabelledBatch(**{name: values[which] for name, values in vars(self).items()})

    @staticmethod
    def join(parts: Sequence["LabelledBatch"]) -> "LabelledBatch":
        if len(parts) == 1:
            return parts[0]
        return LabelledBatch(
            Batch.join([part.batch for part in parts]),
            Inference.join([part.seen for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.fair for part in parts]),
            np.concatenate([part.scored_guess for part in parts]),
        )


class OpenChunk(Stateful, stored_as="open-chunk"):
    """The learner does not change while a chunk is open, so all its assessments hold when it closes."""

    def __init__(self) -> None:
        self.opened: float | None = None
        self.records = 0
        self.late_labels = 0
        self.lessons: list[LabelledBatch] = []
        self.own_labels = 0
        """How many rows of the lessons are this partition's to count, once they are learned."""
        self.unlabelled: list[tuple[Batch, Inference]] = []
        """The records that came with no label; for a clusterer, all of them."""

    def join_unlabelled(self) -> tuple[Batch, Inference]:
        batches, assessments = zip(*self.unlabelled, strict=True)
        return Batch.join(batches), Inference.join(assessments)
