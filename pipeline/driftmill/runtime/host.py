"""Hosts one fold on one partition: feeds it the log, and commits what it says with its position."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from confluent_kafka import KafkaException

from driftmill import state
from driftmill.config import Config, OperatorConfig
from driftmill.entries import Entry, Records, Tick
from driftmill.kafka.store import FencedWriter
from driftmill.runtime.compute_lock import COMPUTE_LOCK
from driftmill.runtime.delivery import Delivery
from driftmill.telemetry.metrics import Telemetry
from driftmill.wire.saved import Description, pack

_COMMIT_GAP_SECONDS, _BUSY_GAP_SECONDS = 0.05, 0.15
_BUSY_ROWS_A_SECOND = 15_000
"""Past this rate, what commits cost matters more than how soon they come."""
_UNSENT_ROWS = 30_000
_UNSENT_ENTRIES = 1000
_REPLAY_SECONDS = 2.0
"""Work since the last snapshot that calls for another, since a restart would have to repeat it."""
_IDLE_SNAPSHOT_SECONDS = 3600.0

log = logging.getLogger(__name__)

Action = Callable[[], None]


@dataclass(frozen=True)
class WorkerContext:
    """What all hosts of a worker share."""

    config: Config
    partitions: int
    telemetry: Telemetry
    accept_gap: bool = False


@dataclass(frozen=True)
class Start:
    offset: int
    """The first entry that the fold has not seen."""
    emitted: int
    """Entries before this one are replayed in silence: their outputs are already committed."""
    sequence: int
    """The number of the next snapshot."""
    unsaved: bool
    """Whether the stored snapshot could not reproduce what the fold is about to say."""


class Host:
    """Runs on the event loop. Only `_write` runs in a thread, on values that it alone holds."""

    fold: state.Stateful
    operator: OperatorConfig | None = None

    def __init__(self, site: WorkerContext, lease: FencedWriter, start: Start) -> None:
        self.site, self.lease = site, lease
        self.name, self.partition = lease.name, lease.partition
        self.offset, self.emitted = start.offset, start.emitted
        self.failure: str | None = None
        """What the fold raised. It stops at that entry."""
        self.lost = False
        """Whether a commit failed, so that only a reload can tell where the fold stands."""
        self.sends: list[Action] = []
        self.reports: list[Action] = []
        """Run once the sends are committed."""
        self._sequence, self._unsaved = start.sequence, start.unsaved
        self._live = self._closing = False
        self._unsent_rows = self._unsent_entries = 0
        self._work = self._snapshot_cost = 0.0
        self._changed = start.offset < start.emitted
        self._saved_at = time.monotonic()
        self._wake, self._room = asyncio.Event(), asyncio.Event()

    def step(self, entry: Entry, delivery: Delivery) -> None:
        """Folds the entry, and queues what came of it on `sends` and `reports`."""
        raise NotImplementedError

    def go_live(self) -> None:
        """Called when the replay ends, which is when changed settings may take effect."""

    def before_commit(self, final: bool) -> None:
        """A last chance to queue something."""

    def start(self) -> None:
        self.committer = asyncio.create_task(self._keep_committing())
        self.site.telemetry.set_failed(self.name, self.partition, False)
        self._check_live()

    @property
    def is_live(self) -> bool:
        return self._live and self.is_reading

    @property
    def is_reading(self) -> bool:
        return not (self.failure or self.lost or self._closing)

    def send_soon(self, action: Action) -> None:
        self.sends.append(action)
        self._wake.set()

    async def take(self, delivery: Delivery) -> None:
        if not self.is_reading or delivery.offset < self.offset:
            return
        began, queued = time.thread_time(), (len(self.sends), len(self.reports))
        with COMPUTE_LOCK:
            entry = delivery.entry
            self._check_live(delivery.offset)
            try:
                self.step(entry, delivery)
            except Exception as error:
                self._fail(error, delivery.offset)
        if self.failure or not self._live:
            del self.sends[queued[0] :], self.reports[queued[1] :]
        if self.failure:
            return
        self.offset = delivery.offset + 1
        self._work += time.thread_time() - began
        self._changed |= not isinstance(entry, Tick) or entry.quiet
        if self._live:
            self._unsent_rows += len(entry.batch) if isinstance(entry, Records) else 0
            self._unsent_entries += 1
            self._wake.set()
        self._check_live()
        while self.is_reading and (
            self._unsent_rows > _UNSENT_ROWS or self._unsent_entries > _UNSENT_ENTRIES
        ):
            self._room.clear()
            await self._room.wait()

    async def close(self) -> None:
        """Commits what is left, with a snapshot, so that the next holder has nothing to replay."""
        self._closing = True
        self._wake.set()
        self._room.set()
        await self.committer
        self.site.telemetry.forget(self.name, self.partition)
        await asyncio.to_thread(self.lease.close)

    def _check_live(self, reached: int = 0) -> None:
        if not self._live and max(self.offset, reached) >= self.emitted:
            self._live = True
            self.go_live()
            self._wake.set()

    def _fail(self, error: Exception, offset: int) -> None:
        self.failure = f"{self.name} stopped at offset {offset} of log partition {self.partition}: {error!r}"
        log.exception("%s. Nothing is skipped: it tries that entry again when restarted.", self.failure)
        self.site.telemetry.set_failed(self.name, self.partition, True)

    async def _keep_committing(self) -> None:
        final, committed_at = False, time.monotonic()
        while not (final or self.lost):
            await self._wake.wait()
            self._wake.clear()
            final, now = self._closing, time.monotonic()
            is_busy, committed_at = self._unsent_rows > _BUSY_ROWS_A_SECOND * (now - committed_at), now
            if self._live:
                await self._commit(final)
            if not self._closing:
                await asyncio.sleep(_BUSY_GAP_SECONDS if is_busy else _COMMIT_GAP_SECONDS)

    async def _commit(self, final: bool) -> None:
        snapshot = None
        # A fold that raised may be half changed, so it is neither asked nor saved.
        if not self.failure:
            try:
                self.before_commit(final)
                snapshot = self._snapshot() if self._is_snapshot_due(final) else None
            except Exception as error:
                self._fail(error, self.offset)
        if self.failure and self._unsaved:
            return
        sends, reports, self.sends, self.reports = self.sends, self.reports, [], []
        self._unsent_rows = self._unsent_entries = 0
        self._room.set()
        try:
            await asyncio.to_thread(self._write, sends, snapshot, self.offset)
        except (KafkaException, BufferError) as error:
            log.warning(
                "%s could not commit on partition %d, and reloads: %s", self.name, self.partition, error
            )
            self.lost = True
            self._room.set()
            return
        for report in reports:
            report()

    def _is_snapshot_due(self, final: bool) -> bool:
        age = time.monotonic() - self._saved_at
        costly = self._work > max(_REPLAY_SECONDS / self.site.partitions, 20 * self._snapshot_cost)
        # Even an idle fold is saved now and then, or retention would pass its snapshot by.
        return (
            self._unsaved
            or age > _IDLE_SNAPSHOT_SECONDS
            or (self._changed and (final or costly or age > self.site.config.snapshot_seconds))
        )

    def _snapshot(self) -> tuple[Description, bytes]:
        began = time.thread_time()
        description = Description(
            operator=self.operator,
            fields=self.site.config.fields,
            time=time.time(),
            offset=self.offset,
            partitions=self.site.partitions,
            sequence=self._sequence,
        )
        data = state.dumps(self.fold)
        self._sequence += 1
        self._unsaved = self._changed = False
        self._work, self._saved_at, self._snapshot_cost = 0.0, time.monotonic(), time.thread_time() - began
        return description, data

    def _write(self, sends: list[Action], snapshot: tuple[Description, bytes] | None, offset: int) -> None:
        packed = pack(*snapshot) if snapshot else b""
        with self.lease.outbox.transaction(self.lease.group, self.lease.at(offset)):
            with COMPUTE_LOCK:
                for send in sends:
                    send()
            if snapshot:
                # With no transaction, a snapshot must not overtake the outputs that it covers.
                self.lease.outbox.flush()
                self.lease.send_snapshot(snapshot[0].sequence, packed)
        if snapshot:
            self.site.telemetry.observe_snapshot(self.name, self.partition, len(packed), snapshot[0].time)
