"""What an operator says in answer to one entry of the log."""

from dataclasses import dataclass, field

import numpy as np

from driftmill.commands import Result
from driftmill.entries import Asked
from driftmill.events import DriftEvent, LabelRequest
from driftmill.rows import Id, Label
from driftmill.tasks.base import Predictions


@dataclass(eq=False)
class Output(Predictions):
    """All that one entry led to."""

    ids: list[Id] = field(default_factory=list)
    """Of the records predicted."""
    requests: list[LabelRequest] = field(default_factory=list)
    drifts: list[DriftEvent] = field(default_factory=list)
    """Alarms, whose kinds are `events.ALARM_KINDS`, and notices."""
    asked: list[Asked] = field(default_factory=list)
    """To be appended to this partition of the log."""
    refused: list[tuple[Id, Label]] = field(default_factory=list)
    """Labels that the task cannot use, for its `refusal_cause`."""
    missed: list[tuple[Id, Label | None]] = field(default_factory=list)
    """Corrections of labels that the model no longer holds. None stands for a retraction."""
    scored: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=list)
    """The ids and targets of fair labels, with the guesses that were sent for them."""
    result: Result | None = None
    """Of a command that concerned this operator."""
