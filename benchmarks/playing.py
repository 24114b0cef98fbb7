"""Plays a stream to an operator and keeps what the drift and label benchmarks look at."""

from dataclasses import dataclass

import numpy as np

from driftmill.config import OperatorConfig
from driftmill.events import ALARM_KINDS, DriftEvent
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import Batch


@dataclass
class Played:
    truth: np.ndarray
    right: np.ndarray
    events: list[DriftEvent]
    requests: int

    @property
    def alarms(self) -> list[int]:
        return [event.row for event in self.events if event.kind in ALARM_KINDS]

    def accuracy(self, start: int) -> float:
        return float(self.right[start:].mean())

    def balanced_accuracy(self, start: int) -> float:
        truth, right = self.truth[start:], self.right[start:]
        return float(np.mean([right[truth == label].mean() for label in sorted(set(truth))]))


def played(
    batch: Batch,
    learner: str,
    budget: float | None = None,
    policy: str | None = None,
    delay: int = 0,
    seed: int = 0,
    adapt: bool = True,
) -> Played:
    """With no budget every label is given. Seed 0 is what `driftmill evaluate` does."""
    # A partition's number seeds its choices.
    operator = Operator(
        OperatorConfig(learner=learner, label_budget=budget, label_policy=policy, adapt_to_drift=adapt), seed
    )
    outputs = [output for _, output in play(operator, [batch], budget is None, delay)]
    predictions = np.array([each for output in outputs for each in output.predictions], object)
    events = [event for output in outputs for event in output.drifts]
    return Played(batch.labels, predictions == batch.labels, events, int(operator.counts["labels_requested"]))
