"""The conversation: show a request, take a key, send the answer."""

import time
from collections import Counter

from rich.console import Console

from driftmill import limits
from driftmill.events import LabelRequest
from driftmill.rows import Label, as_text
from driftmill_consumers.drawing import plain
from driftmill_consumers.labelling.card import card, whole_record
from driftmill_consumers.labelling.inbox import Inbox
from driftmill_consumers.labelling.keyboard import END_OF_INPUT, ENTER, Keyboard
from driftmill_consumers.labelling.menu import NEW, QUIT, SKIP, WHOLE

_KEY_SECONDS = 0.2


class Session:
    def __init__(self, inbox: Inbox, keyboard: Keyboard, console: Console) -> None:
        self.inbox = inbox
        self.keyboard = keyboard
        self.console = console
        self.done: Counter[str] = Counter()

    def run(self) -> None:
        """Ends by KeyboardInterrupt, whichever way the person quits."""
        while True:
            request = self.inbox.take_next() or self._await_request()
            label = self._ask(request)
            if label is None:
                self.inbox.give_up("skip")
                self.done["skipped"] += 1
                self._say("Skipped.", "yellow")
            elif self.inbox.answer(request, label):
                self.done["answered"] += 1
                self._say(f"Sent {as_text(label)} for record {as_text(request.id)}.", "green")
            else:
                self._say("Not sent: this record has been labelled meanwhile.", "yellow")
            self.console.print()

    def _await_request(self) -> LabelRequest:
        self._say(f"No request is waiting. New ones appear here; {QUIT} quits.", "dim")
        while (request := self.inbox.take_next()) is None:
            self._key()
        return request

    def _ask(self, request: LabelRequest) -> Label | None:
        """None for a skip."""
        menu = self.inbox.menu
        menu.deal_keys()
        waiting = len(self.inbox.queue.available(time.time()))
        self.keyboard.forget()
        self.console.print(card(request, menu, waiting, *self.console.size))
        while (key := self._key()) != SKIP:
            if key == ENTER and request.prediction is not None:
                return request.prediction
            if key in menu.keys:
                return menu.label(menu.keys[key])
            if key == NEW and (name := self._class_name()):
                return menu.label(name)
            if key == WHOLE:
                self.console.print(whole_record(request))
            self.inbox.refresh()
        return None

    def _class_name(self) -> str:
        while len(name := self.keyboard.line("Class name (empty to go back): ")) > limits.NAME_LENGTH:
            self._say(f"A class name has at most {limits.NAME_LENGTH} characters.", "red")
        if not name.isprintable():
            self._say("Not sent: the name holds a control character, such as an arrow key.", "red")
            return ""
        return name

    def _key(self) -> str:
        key = self.keyboard.key(_KEY_SECONDS).lower()
        if key in (QUIT, END_OF_INPUT):
            raise KeyboardInterrupt
        return key

    def _say(self, text: str, style: str) -> None:
        self.console.print(plain(text, style))
