"""What a learner hands back: its opinion of rows, and its notices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftmill.rows import Selection
from driftmill.state import Stateful


@dataclass(eq=False)
class Inference(Stateful, stored_as="inference"):
    """What a learner made of some rows. It holds until the learner next changes."""

    x: np.ndarray
    """The encoded rows."""
    choice: np.ndarray
    """The class or cluster of each row; -1 while there is no model."""
    confidence: np.ndarray
    work: np.ndarray
    """Intermediate results, a row each, that learning can reuse."""
    proba: np.ndarray

    @classmethod
    def blank(cls, count: int) -> "Inference":
        nothing = np.empty((count, 0), np.float32)
        return cls(nothing, np.full(count, -1), np.zeros(count, np.float32), nothing, nothing)

    def __getitem__(self, which: Selection) -> "Inference":
        return Inference(
            self.x[which], self.choice[which], self.confidence[which], self.work[which], self.proba[which]
        )

    @staticmethod
    def join(parts: Sequence["Inference"]) -> "Inference":
        if len(parts) == 1:
            return parts[0]
        return Inference(**{k: np.concatenate([vars(part)[k] for part in parts]) for k in vars(parts[0])})


@dataclass(eq=False)
class Notice(Stateful, stored_as="notice"):
    """Something that a learner has to say on the drift topic."""

    kind: str
    detail: dict[str, Any]
