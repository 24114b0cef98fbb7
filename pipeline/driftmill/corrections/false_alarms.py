"""Wrong labels look like a change of concept, and make a model forget. This keeps what it would then lose."""

from dataclasses import dataclass

import numpy as np

from driftmill.corrections.remembered import Edit, Remembered
from driftmill.drift.errors import Rise
from driftmill.model.model import BUFFER_ROWS
from driftmill.model.replay_buffer import ReplayBuffer
from driftmill.rows import Rows
from driftmill.state import Stateful

_EARLIER_LABELS = 1000
"""Errors also rise when wrong labels end, so corrections of so many labels before a rise count."""
_EXPLAINED_SHARE = 0.5
_MOST_RESPONSES = 16


@dataclass(eq=False)
class Response(Stateful, stored_as="drift-response"):
    keys: list[str]
    """Of the labels that may have caused the rise."""
    errors: float
    """So many more corrections among them show that the alarm was false."""
    labels: int
    """Since the rise began."""
    has_acted: bool = False


class FalseAlarms(Stateful, stored_as="false-alarms"):
    def __init__(self) -> None:
        self.buffer: ReplayBuffer | None = None
        """The replay buffer as it would be had nothing been forgotten, while any response is within reach."""
        self.responses: list[Response] = []

    def note_response(self, buffer: ReplayBuffer, rise: Rise) -> None:
        """`buffer` holds the labels in which errors rose, and has forgotten nothing for them yet."""
        self.buffer = self.buffer or buffer.copy()
        suspects = Remembered(*self.buffer.recall()).only(slice(-rise.labels - _EARLIER_LABELS, None))
        errors = _EXPLAINED_SHARE * rise.labels * (rise.error_after - rise.error_before)
        self.responses = [*self.responses, Response(suspects.keys(), max(errors, 1), rise.labels)]
        del self.responses[:-_MOST_RESPONSES]

    def note_swap(self) -> None:
        """The changed model has taken charge, or has given it back."""
        if self.responses:
            self.responses[-1].has_acted ^= True

    def add(self, rows: Rows, targets: np.ndarray) -> None:
        if self.buffer is not None:
            self.buffer.add(rows, targets)
            for response in self.responses:
                response.labels += len(targets)
            self.responses = [each for each in self.responses if each.labels <= BUFFER_ROWS]
            self.buffer = self.buffer if self.responses else None

    def edit(self, edit: Edit) -> None:
        if self.buffer is not None and self.buffer.parts:
            held = edit(Remembered(*self.buffer.recall()))
            self.buffer.parts = [(held.rows, held.targets)] if held.size else []

    def withdraw(self, corrected: set[str]) -> list[Response]:
        """Drops the responses that corrections have shown to be false, and returns them."""
        for response in self.responses:
            response.errors -= len(corrected.intersection(response.keys))
        false = [each for each in self.responses if each.errors <= 0]
        self.responses = [each for each in self.responses if each.errors > 0]
        return false

    def unforgotten(self) -> Remembered:
        """What the model would hold, had it acted on the remaining responses alone."""
        assert self.buffer is not None
        if not self.buffer.parts:
            return Remembered.nothing()
        buffer = self.buffer.copy()
        if acted := [each.labels for each in self.responses if each.has_acted]:
            buffer.forget(acted[-1])
        return Remembered(*buffer.recall())
