"""One person's run of answers, step by step and with no display. Each action returns what to tell them."""

import math
import time
from collections import Counter, deque
from dataclasses import dataclass

from driftmill import limits
from driftmill.errors import UserError
from driftmill.events import LabelRequest
from driftmill.rows import Id, Label, as_text
from driftmill_consumers.labelling.card import Card, make_card
from driftmill_consumers.labelling.inbox import Inbox

HISTORY_STEPS = 100


@dataclass(eq=False)
class Step:
    request: LabelRequest
    label: Label | None
    """None for a skip."""

    @property
    def id(self) -> Id:
        return self.request.id


class Session:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._request: LabelRequest | None = None
        self.history: deque[Step] = deque(maxlen=HISTORY_STEPS)
        """The newest last."""
        self.done: Counter[str] = Counter()

    def current(self) -> Card | None:
        """The request being shown, or else the next. Calling it keeps the claim."""
        self.keep_claim()
        if (request := self._request or self._inbox.take_next()) is None:
            return None
        self._request = request
        if not request.takes_number:
            self._inbox.share_keys()
        return make_card(request, self._inbox.menu, len(self._inbox.queue.available(time.time())))

    def keep_claim(self) -> None:
        self._inbox.refresh()

    def answer(self, text: str) -> str:
        return self._send(self._label(self._shown(), text))

    def agree(self) -> str:
        if (guess := self._shown().prediction) is None or self._shown().takes_number:
            raise UserError("there is no guess to agree with")
        return self._send(guess)

    def skip(self) -> str:
        request = self._shown()
        self._inbox.give_up("skip")
        self._finish(Step(request, None))
        return "Skipped."

    def undo(self) -> str:
        """Takes back the last answer or skip, and shows its request again."""
        if not self.history:
            return "There is nothing to undo."
        step = self.history[-1]
        self._inbox.give_up("release")
        self._request = None
        is_ours = self._inbox.take_back(step.request, was_answered=step.label is not None)
        self.history.pop()
        self.done[_outcome(step)] -= 1
        if is_ours:
            self._request = step.request
        undone = "the skip of" if step.label is None else f"{as_text(step.label)} for"
        return f"Took back {undone} record {as_text(step.id)}." + (
            " Someone else has it now." * (not is_ours)
        )

    def amend(self, row_id: Id, text: str) -> str:
        """Replaces an answer in the history."""
        for step in reversed(self.history):
            if as_text(step.id) == as_text(row_id) and step.label is not None:
                label = self._label(step.request, text)
                self._inbox.replace(step.id, label)
                step.label = label
                return f"Sent {as_text(label)} for record {as_text(step.id)}, in place of the earlier answer."
        raise UserError(f"record {as_text(row_id)} is not among this session's last {HISTORY_STEPS} answers")

    def close(self) -> None:
        self._inbox.close()

    def _shown(self) -> LabelRequest:
        if self._request is None:
            raise UserError("no request is being shown")
        return self._request

    def _label(self, request: LabelRequest, text: str) -> Label:
        if request.takes_number:
            return _number(text)
        if text in self._inbox.menu.sizes:
            return self._inbox.menu.label(text)
        if not 0 < len(name := text.strip()) <= limits.NAME_LENGTH:
            raise UserError(f"a class name has 1 to {limits.NAME_LENGTH} characters")
        if not name.isprintable():
            raise UserError("the name holds a control character, such as an arrow key")
        return self._inbox.menu.label(name)

    def _send(self, label: Label) -> str:
        request = self._shown()
        if not self._inbox.answer(request, label):
            self._request = None
            return "Not sent: this record has been labelled meanwhile."
        self._finish(Step(request, label))
        return f"Sent {as_text(label)} for record {as_text(request.id)}."

    def _finish(self, step: Step) -> None:
        self._request = None
        self.history.append(step)
        self.done[_outcome(step)] += 1


def _outcome(step: Step) -> str:
    return "skipped" if step.label is None else "answered"


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise UserError(f"{text[:40]!r} is not a number; write it as 1234.5, with no comma or unit")
