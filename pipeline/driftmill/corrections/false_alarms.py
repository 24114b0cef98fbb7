"""Wrong labels look like a change of concept, and make a model forget. This keeps what it would then lose."""

from dataclasses import dataclass

import numpy as np

from driftmill.corrections.amendment import Amendment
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
_MOST_PARTS = 256


@dataclass(eq=False)
class Response(Stateful, stored_as="drift-response"):
    risen: int
    """The labels in which errors rose."""
    errors: float
    """So many more corrections among them, or just before, show that the alarm was false."""
    start: int
    """The count of labels at which the rise began."""
    has_acted: bool = False


class FalseAlarms(Stateful, stored_as="false-alarms"):
    def __init__(self) -> None:
        self.buffer: ReplayBuffer | None = None
        """The replay buffer as it would be had nothing been forgotten, while any response is within reach."""
        self.responses: list[Response] = []
        self.labels = self.trimmed_at = 0

    def note_response(self, buffer: ReplayBuffer, rise: Rise) -> None:
        """`buffer` holds the labels in which errors rose, and has forgotten nothing for them yet."""
        self.buffer = self.buffer or buffer.copy()
        errors = _EXPLAINED_SHARE * rise.labels * (rise.error_after - rise.error_before)
        self.responses = [*self.responses, Response(rise.labels, max(errors, 1), self.labels - rise.labels)]
        del self.responses[:-_MOST_RESPONSES]

    def note_swap(self) -> None:
        """The changed model has taken charge, or has given it back."""
        if self.responses:
            self.responses[-1].has_acted ^= True

    def add(self, rows: Rows, targets: np.ndarray) -> None:
        """Most streams never need these rows, so they are not copied, and are seldom trimmed."""
        if self.buffer is None:
            return
        self.buffer.parts.append((rows, targets))
        self.labels += len(targets)
        if not self.responses or self.labels - self.responses[-1].start > BUFFER_ROWS:
            self.buffer, self.responses = None, []
        elif self.labels - self.trimmed_at > BUFFER_ROWS or len(self.buffer.parts) > _MOST_PARTS:
            self.buffer.keep_newest(BUFFER_ROWS)
            if len(self.buffer.parts) > _MOST_PARTS // 2:
                self.buffer.parts = [self.buffer.recall()]
            self.trimmed_at = self.labels

    def edit(self, edit: Edit) -> None:
        if self.buffer is not None and self.buffer.parts:
            held = edit(Remembered(*self.buffer.recall()))
            self.buffer.parts = [(held.rows, held.targets)] if held.size else []

    def withdraw(self, amendment: Amendment) -> list[Response]:
        """Drops the responses that these corrections show to be false, and returns them."""
        if not (amendment.targets and self.buffer and self.buffer.parts):
            return []
        held = Remembered(*self.buffer.recall())
        if (right := amendment.revise(held.keys(), held.targets)) is None:
            return []
        is_corrected = (right != held.targets)[::-1]
        for response in self.responses:
            age = self.labels - response.start
            response.errors -= int(is_corrected[max(age - response.risen, 0) : age + _EARLIER_LABELS].sum())
        false = [each for each in self.responses if each.errors <= 0]
        self.responses = [each for each in self.responses if each.errors > 0]
        return false

    def unforgotten(self) -> Remembered:
        """What the model would hold, had it acted on the remaining responses alone."""
        assert self.buffer is not None
        if not self.buffer.parts:
            return Remembered.nothing()
        buffer = self.buffer.copy()
        buffer.keep_newest(buffer.capacity)
        if acted := [self.labels - each.start for each in self.responses if each.has_acted]:
            buffer.forget(acted[-1])
        return Remembered(*buffer.recall())
