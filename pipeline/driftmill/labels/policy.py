"""The interface of a label policy."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from driftmill.learners.base import Assessment
from driftmill.learners.classifier import Classifier
from driftmill.rows import Batch
from driftmill.state import Stateful

AT_RANDOM = "random"
"""The reason of requests whose answers are a fair sample of the stream."""


@dataclass(eq=False)
class Choice:
    """Rows to ask about. They may come from an earlier chunk that the policy kept."""

    batch: Batch
    reason: str


@dataclass(eq=False)
class Allowance:
    steady: int
    """What this chunk has earned, and any savings released to it."""
    most: int
    """That and all that is saved up. Requests past it are dropped."""
    released: int = 0
    """The part of `steady` that is savings, released because of a drift alarm."""


class Policy(Stateful):
    """Chooses label requests. It holds no learner: the operator hands it the current one.

    Answers may come late or never.
    """

    follows_up: ClassVar[bool] = False
    """Whether `choose` is also called, with no rows, for a chunk that has no unlabelled ones."""

    def choose(
        self,
        batch: Batch,
        seen: Assessment,
        learner: Classifier,
        allowance: Allowance,
        rng: np.random.Generator,
    ) -> list[Choice]:
        """Called as a chunk closes, before it is learned, with its unlabelled rows."""
        raise NotImplementedError

    def hear(self, batch: Batch, classes: np.ndarray, guesses: np.ndarray, learner: Classifier) -> None:
        """Called with labelled rows and the model's guesses, before they are learned."""
