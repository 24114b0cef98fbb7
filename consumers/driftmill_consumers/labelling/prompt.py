"""A session at the terminal: show a card, take a key."""

from rich.console import Console

from driftmill.errors import UserError
from driftmill.rows import as_text
from driftmill_consumers.drawing import plain
from driftmill_consumers.labelling.card import Card
from driftmill_consumers.labelling.keyboard import END_OF_INPUT, ENTER, Keyboard
from driftmill_consumers.labelling.menu import HISTORY, NEW, QUIT, SKIP, UNDO, WHOLE
from driftmill_consumers.labelling.session import Session
from driftmill_consumers.labelling.terminal_card import draw_card, whole_record

_KEY_SECONDS = 0.2
_HISTORY_SHOWN = 10


class Prompt:
    def __init__(self, session: Session, keyboard: Keyboard, console: Console) -> None:
        self._session, self._keyboard, self._console = session, keyboard, console

    def run(self) -> None:
        """Ends by KeyboardInterrupt, whichever way the person quits."""
        while True:
            card = self._session.current() or self._await_card()
            self._keyboard.forget()
            self._console.print(draw_card(card, *self._console.size))
            while not (outcome := self._act(card, self._key())):
                self._session.keep_claim()
            self._say(outcome, "green" if outcome.startswith("Sent") else "yellow")
            self._console.print()

    def _await_card(self) -> Card:
        self._say(f"No request is waiting. New ones appear here; {UNDO} undoes, {QUIT} quits.", "dim")
        while (card := self._session.current()) is None:
            if self._key() == UNDO:
                self._say(self._session.undo(), "yellow")
        return card

    def _act(self, card: Card, key: str) -> str | None:
        """What to say, if the key has dealt with the card."""
        if key == SKIP:
            return self._session.skip()
        if key == UNDO:
            return self._session.undo()
        if key == ENTER and card.can_agree:
            return self._session.agree()
        if (name := dict(card.keys).get(key)) is not None:
            return self._session.answer(name)
        if key == NEW or (key == ENTER and card.takes_number):
            return self._typed_answer("Number" if card.takes_number else "Class name")
        if key == WHOLE:
            self._console.print(whole_record(card))
        if key == HISTORY:
            for step in list(self._session.history)[-_HISTORY_SHOWN:]:
                self._say(
                    f"{as_text(step.id)}: {'skipped' if step.label is None else as_text(step.label)}", ""
                )
        return None

    def _typed_answer(self, kind: str) -> str | None:
        while text := self._keyboard.line(f"{kind} (empty to go back): "):
            try:
                return self._session.answer(text)
            except UserError as error:
                self._say(f"Not sent: {error}.", "red")
        return None

    def _key(self) -> str:
        key = self._keyboard.key(_KEY_SECONDS).lower()
        if key in (QUIT, END_OF_INPUT):
            raise KeyboardInterrupt
        return key

    def _say(self, text: str, style: str) -> None:
        self._console.print(plain(text, style))
