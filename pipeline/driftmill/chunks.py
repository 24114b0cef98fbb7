"""The rows that an operator has predicted but not yet learned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftmill.model.inference import Inference
from driftmill.rows import Batch
from driftmill.state import Stateful


@dataclass(eq=False)
class LabelledBatch(Stateful, stored_as="labelled-batch", version=2):
    batch: Batch
    inference: Inference
    targets: np.ndarray
    fair: np.ndarray
    """Which labels no model chose, so that their errors are the stream's."""

    def __getitem__(self, which: np.ndarray) -> "LabelledBatch":
        return LabelledBatch(**{name: values[which] for name, values in vars(self).items()})

    @staticmethod
    def join(parts: Sequence["LabelledBatch"]) -> "LabelledBatch":
        if len(parts) == 1:
            return parts[0]
        return LabelledBatch(
            Batch.join([part.batch for part in parts]),
            Inference.join([part.inference for part in parts]),
            np.concatenate([part.targets for part in parts]),
            np.concatenate([part.fair for part in parts]),
        )


class OpenChunk(Stateful, stored_as="open-chunk", version=2):
    """The model does not change while a chunk is open, so all its inferences hold when it closes."""

    def __init__(self) -> None:
        self.opened: float | None = None
        self.records = 0
        self.late_labels = 0
        self.labelled: list[LabelledBatch] = []
        self.own_labels = 0
        """How many labelled rows are this partition's to count, once they are learned."""
        self.outcomes: list[tuple[np.ndarray, np.ndarray]] = []
        """Targets and the guesses that were sent for them, to be scored at the close."""
        self.unlabelled: list[tuple[Batch, Inference]] = []
        """The records that came with no label; all of them, for a task that takes none."""

    def add_labels(self, labelled: LabelledBatch, are_own: bool) -> None:
        if count := len(labelled.targets):
            self.labelled.append(labelled)
            self.own_labels += count if are_own else 0

    def join_unlabelled(self) -> tuple[Batch, Inference]:
        batches, inferences = zip(*self.unlabelled, strict=True)
        return Batch.join(batches), Inference.join(inferences)
