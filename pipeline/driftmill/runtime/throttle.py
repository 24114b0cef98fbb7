"""Keeps intake a short way ahead of the operators.

A backlog then waits on the records topic rather than in the log, where retention could cut it and where
every new label would have to queue behind it.
"""

import time
from collections import deque
from contextlib import suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition

from driftmill.config import Config
from driftmill.kafka.connection import consumer_settings
from driftmill.kafka.store import JOINER, progress_group

_AHEAD_ROWS = 30_000
_MARK_ROWS = 5000
_STUCK_SECONDS = 60.0


class Throttle:
    def __init__(self, config: Config, partitions: int) -> None:
        # A partition's folds commit together, so the joiner's progress stands for them all.
        settings = consumer_settings(config, progress_group(config, JOINER))
        self._probe = Consumer(settings | {"isolation.level": "read_uncommitted"})
        self._log = [TopicPartition(config.topic_names().log, partition) for partition in range(partitions)]
        self._marks: deque[tuple[int, dict[int, int]]] = deque()
        """Rows written, and the last offset that they took on each partition."""
        self._awaited: dict[int, int] = {}
        """Where the partitions stand that hold intake back."""
        self._moved_at = time.monotonic()

    @property
    def stuck(self) -> list[int]:
        """Partitions of the log that hold intake back and have long stood still, on whichever worker."""
        return sorted(self._awaited) if time.monotonic() - self._moved_at > _STUCK_SECONDS else []

    def note(self, rows: int, offsets: dict[int, int]) -> None:
        if self._marks and self._marks[-1][0] < _MARK_ROWS:
            earlier_rows, earlier = self._marks.pop()
            rows, offsets = rows + earlier_rows, earlier | offsets
        self._marks.append((rows, offsets))

    def is_ahead(self) -> bool:
        if self._unread() > _AHEAD_ROWS:
            with suppress(KafkaException):
                self._drop_read_marks()
        if self._unread() <= _AHEAD_ROWS:
            self._awaited = {}
        return self._unread() > _AHEAD_ROWS

    def _drop_read_marks(self) -> None:
        read = {where.partition: where.offset for where in self._probe.committed(self._log, timeout=1)}
        while self._marks:
            if awaited := {key: read[key] for key, last in self._marks[0][1].items() if read[key] <= last}:
                if awaited != self._awaited:
                    self._awaited, self._moved_at = awaited, time.monotonic()
                return
            self._marks.popleft()

    def _unread(self) -> int:
        return sum(rows for rows, _ in self._marks)

    def close(self) -> None:
        self._probe.close()
