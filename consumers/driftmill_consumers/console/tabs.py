"""A labelling session for each browser tab. Their claims go through Kafka, as the terminal's do."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from driftmill.config import Config
from driftmill.errors import UserError
from driftmill_consumers.labelling.inbox import Inbox
from driftmill_consumers.labelling.session import Session
from driftmill_consumers.reader import Reader

MOST_TABS = 16
_IDLE_SECONDS = 150.0
"""A browser wakes a hidden tab about once a minute."""
_SWEEP_SECONDS = 10.0


@dataclass(eq=False)
class _Tab:
    used: float = field(default_factory=time.monotonic)
    lock: threading.Lock = field(default_factory=threading.Lock)
    resources: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    session: Session | None = None
    is_closed: bool = False


class Tabs:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._tabs: dict[tuple[str, str], _Tab] = {}
        self._lock, self._closing = threading.Lock(), threading.Event()
        threading.Thread(target=self._sweep, daemon=True).start()

    @contextlib.contextmanager
    def session(self, name: str, person: str) -> Iterator[Session]:
        with self._lock:
            if (name, person) not in self._tabs and len(self._tabs) >= MOST_TABS:
                raise UserError(f"{MOST_TABS} tabs are labelling on this server; close one, or start another")
            tab = self._tabs.setdefault((name, person), _Tab())
            tab.used = time.monotonic()
        with tab.lock:
            if tab.is_closed:
                raise UserError("this tab's session has just ended; try again")
            if tab.session is None:
                with contextlib.ExitStack() as stack:
                    session = Session(Inbox(stack.enter_context(Reader(self._config)), person))
                    stack.callback(session.close)
                    tab.session, tab.resources = session, stack.pop_all()
            yield tab.session

    def leave(self, name: str, person: str) -> None:
        """Leaves its request to others."""
        with self._lock:
            tab = self._tabs.pop((name, person), None)
        if tab:
            with tab.lock, tab.resources:
                tab.is_closed = True

    def close(self) -> None:
        self._closing.set()
        for key in list(self._tabs):
            self.leave(*key)

    def _sweep(self) -> None:
        while not self._closing.wait(_SWEEP_SECONDS):
            for key, tab in list(self._tabs.items()):
                if time.monotonic() - tab.used > _IDLE_SECONDS:
                    self.leave(*key)
