"""Shows a decoder a topic's newest messages, so that its reading does not depend on where it began."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from confluent_kafka import Message

from driftmill.config import Config
from driftmill.kafka.reader import Reader, last
from driftmill.records.formats import ALL_ZEEK_LOGS

_MESSAGES, _MESSAGES_AT_ONCE = 1000, 100
_MOST_SECONDS = 20.0


class Decoder(Protocol):
    @property
    def doubts(self) -> set[str]: ...

    def study(self, values: Sequence[bytes | None]) -> None: ...


class TopicSampler:
    def __init__(
        self,
        config: Config,
        topic: str,
        lock: Callable[[], AbstractContextManager[object]] = nullcontext,
        wait_seconds: float = 0.0,
    ) -> None:
        """Zeek logs a connection after its dns and http rows, so one is awaited for `wait_seconds`."""
        self._config, self._topic, self._lock, self._wait_seconds = config, topic, lock, wait_seconds
        self._examined: set[str] = set()

    def inform(self, decoder: Decoder) -> bool:
        """Reads the topic once for each doubt. If it did, the last messages are to be decoded again."""
        if not (doubts := decoder.doubts - self._examined):
            return False
        with Reader(self._config) as reader:
            reader.join(self._topic, last(_MESSAGES))
            began = time.monotonic()
            while left := doubts & decoder.doubts:
                wait = self._wait_seconds if ALL_ZEEK_LOGS in left else 0.0
                if time.monotonic() - began >= (wait if reader.caught_up else _MOST_SECONDS):
                    break
                values = list(map(Message.value, reader.poll(0.05, _MESSAGES_AT_ONCE)))
                with self._lock():
                    decoder.study(values)
        self._examined |= doubts
        return True
