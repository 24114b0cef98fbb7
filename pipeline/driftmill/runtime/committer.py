"""Sends a partition's commits, one at a time, from whichever thread."""

import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import msgspec
from confluent_kafka import KafkaException

from driftmill.events import Status
from driftmill.kafka.store import FencedWriter
from driftmill.kafka.writes import Writes
from driftmill.runtime.context import WorkerContext
from driftmill.wire.saved import Description, pack

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Commit:
    """All that a partition has said since its last commit."""

    writes: Writes
    snapshots: list[tuple[str, Description, bytes]] = field(default_factory=list)
    statuses: dict[str, Status] = field(default_factory=dict)
    rows: int = 0
    entries: int = 0


class Committer:
    def __init__(self, context: WorkerContext, writer: FencedWriter) -> None:
        self._context, self._writer = context, writer
        self._lock = threading.Lock()
        self._statuses: dict[str, Status] = {}
        self._waiting: list[str] = []
        self.is_usable = True
        """False once a commit has failed, since only a reload can then tell where the folds stand."""

    def send(self, commit: Commit, emitted: Mapping[str, int]) -> None:
        observe, writes = self._context.telemetry.observe_snapshot, commit.writes
        for name, description, data in commit.snapshots:
            packed = pack(description, data)
            self._writer.add_snapshot(writes, name, description.sequence, packed)
            writes.after_commit.append(
                partial(observe, name, self._writer.partition, len(packed), description.time)
            )
        with self._lock:
            self._statuses |= commit.statuses
            self._write(writes, commit.statuses, emitted)

    def announce(self, waiting: list[str]) -> None:
        """Repeats the last statuses with these causes. It needs neither the folds nor the event loop."""
        with self._lock:
            self._waiting = waiting
            self._write(Writes(self._context.config.topic_names()), self._statuses, {})

    def close(self) -> None:
        with self._lock:
            self.is_usable = False
            self._writer.close()

    def _write(self, writes: Writes, statuses: Mapping[str, Status], emitted: Mapping[str, int]) -> None:
        if not self.is_usable:
            return
        for name, status in statuses.items():
            status.waiting = self._waiting
            writes.send(writes.topics.status, msgspec.json.encode(status), f"{name}/{status.partition}")
        try:
            self._writer.commit(writes, emitted)
        except (KafkaException, BufferError) as error:
            log.warning("Partition %d could not commit, and reloads: %s", self._writer.partition, error)
            self.is_usable = False
