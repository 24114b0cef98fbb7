"""The parts of an operator that rest on its labels, and how all its models learn edited labels."""

from typing import Protocol

import numpy as np

from driftmill.chunks import OpenChunk
from driftmill.corrections.remembered import Edit, Remembered, relearn
from driftmill.drift.adaptation import Adaptation
from driftmill.drift.label_order import LabelOrder
from driftmill.drift.monitor import Monitor
from driftmill.model.model import Model
from driftmill.tasks.base import Task
from driftmill.tasks.sent import SentPredictions


class Parts(Protocol):
    name: str
    model: Model
    task: Task
    adaptation: Adaptation
    monitor: Monitor
    order: LabelOrder
    sent: SentPredictions
    open: OpenChunk
    counts: dict[str, float]
    time: float


def relearn_all(parts: Parts, edited: Remembered | None, present: Edit, past: Edit) -> None:
    """The rival learns the stream's present as the model does. An archived model's rows are past."""
    task, adaptation = parts.task, parts.adaptation
    others = [(each.model, past) for each in adaptation.archive]
    others += [(adaptation.test.rival, present)] if adaptation.test else []
    stale = [] if edited is None else [(parts.model, edited)]
    targets = [(edited or Remembered.by(parts.model)).targets]
    for model, edit in others:
        if (new := edit(held := Remembered.by(model))) is not held:
            stale.append((model, new))
        targets.append(new.targets)
    task.keep_classes(np.concatenate(targets))
    for model, held in stale:
        relearn(task, model, held)
    adaptation.archive = [each for each in adaptation.archive if each.model.is_fitted]
    if adaptation.test and not (adaptation.test.rival.is_fitted and parts.model.is_fitted):
        adaptation.end_test()
    if edited is not None:
        parts.order = LabelOrder()
