"""The two kinds of host, and where each sends what its fold says."""

import time
from collections import deque
from functools import partial
from itertools import repeat

import msgspec
import numpy as np

from driftmill.config import OperatorConfig
from driftmill.entries import Asked, Entry, Labelled, Records, Tick
from driftmill.events import Status
from driftmill.join.joiner import Joined, Joiner
from driftmill.kafka.store import FencedWriter
from driftmill.operator import OLDEST_CHUNK_SECONDS, Operator, Output
from driftmill.rows import Batch, Id, Label, as_text, texts
from driftmill.runtime.delivery import Delivery
from driftmill.runtime.host import Host, Start, WorkerContext
from driftmill.wire.predictions import encode_arrow, encode_json

_STATUS_SECONDS = 1.0
_IDLE_TICK_SECONDS = 60.0


def _return_label(host: Host, cause: str, row_id: Id, label: Label, offset: int) -> None:
    """Dead-letters a label in a form that can be sent to the labels topic again."""
    host.lease.outbox.dead_letter(
        msgspec.json.encode({"id": row_id, "label": label}),
        as_text(row_id).encode(),
        cause=cause,
        topic=host.site.config.topic_names().log,
        partition=host.partition,
        offset=offset,
    )
    host.site.telemetry.count_dead_letter(cause)


class OperatorHost(Host):
    fold: Operator
    operator: OperatorConfig

    def __init__(
        self, site: WorkerContext, lease: FencedWriter, start: Start, fold: Operator, operator: OperatorConfig
    ) -> None:
        super().__init__(site, lease, start)
        self.fold, self.operator = fold, operator
        self._topics = site.config.topic_names()
        self._lag = 0
        self._status_due = 0.0

    def go_live(self) -> None:
        self.fold.configure(self.operator, self.site.partitions)
        self._reported = self.fold.status()

    def step(self, entry: Entry, delivery: Delivery) -> None:
        output = self.fold.step(entry)
        # The last offset is a commit marker.
        self._lag = max(delivery.end - delivery.offset - 2, 0)
        if isinstance(entry, Tick):
            self._status_due = 0.0
        self.sends.append(partial(self._send, output, delivery.offset))
        self.reports.append(partial(self._report, output, delivery.since))

    def before_commit(self, final: bool) -> None:
        status = self.fold.status()
        status.lag = self._lag
        self.reports.append(partial(self.site.telemetry.observe_status, status, self._reported))
        self._reported = status
        if final or time.monotonic() >= self._status_due:
            self._status_due = time.monotonic() + _STATUS_SECONDS
            self.sends.append(partial(self._send_status, status))

    def _send(self, output: Output, offset: int) -> None:
        outbox, topics = self.lease.outbox, self._topics
        said = self.name, output.ids, output.predictions, output.confidences
        if output.ids and self.site.config.prediction_format == "arrow":
            outbox.send(topics.predictions, encode_arrow(*said), f"{self.name}/{self.partition}")
        elif output.ids:
            deque(map(outbox.send, repeat(topics.predictions), encode_json(*said), texts(output.ids)), 0)
        if asked := output.asked:
            # As one entry, since every agent pays for each.
            batch, at_random = (
                Batch.join([a.batch for a in asked]),
                np.concatenate([a.at_random for a in asked]),
            )
            outbox.append(Asked(asked[-1].time, batch, at_random), [self.partition])
        for request in output.requests:
            outbox.send(topics.label_requests, msgspec.json.encode(request), as_text(request.id))
        for drift in output.drifts:
            outbox.send(topics.drift, msgspec.json.encode(drift), self.name)
        for row_id, label in output.refused:
            _return_label(self, "too-many-classes", row_id, label, offset)

    def _send_status(self, status: Status) -> None:
        self.lease.outbox.send(
            self._topics.status, msgspec.json.encode(status), f"{self.name}/{self.partition}"
        )

    def _report(self, output: Output, since: float | None) -> None:
        if output.ids and since is not None:
            self.site.telemetry.observe_latency(self.name, max(time.time() - since, 0.0), len(output.ids))
        for drift in output.drifts:
            self.site.telemetry.count_drift(self.name, drift.kind)


class JoinerHost(Host):
    """Besides joining, it writes its partition's ticks."""

    fold: Joiner

    def __init__(self, site: WorkerContext, lease: FencedWriter, start: Start, fold: Joiner) -> None:
        super().__init__(site, lease, start)
        self.fold = fold
        self._active_at: float | None = time.monotonic()
        """When rows last came; None once the silence after them has had its tick."""
        self._ticked_at = time.monotonic()

    def go_live(self) -> None:
        self.fold.capacity = self.site.config.pending_rows

    def step(self, entry: Entry, delivery: Delivery) -> None:
        joined = self.fold.step(entry, delivery.offset)
        if isinstance(entry, Records | Labelled):
            self._active_at = time.monotonic()
        if joined.outcomes:
            self.sends.append(partial(self._send, joined, delivery.offset))
            self.reports.append(partial(self._report, joined))

    def before_commit(self, final: bool) -> None:
        self.reports.append(
            partial(self.site.telemetry.set_pending_rows, self.partition, len(self.fold.recent))
        )

    def tick_if_due(self) -> None:
        now, busy = time.monotonic(), self._active_at is not None
        quiet = self._active_at is not None and now - self._active_at >= self.site.config.quiet_seconds
        if self.is_live and (
            quiet or now - self._ticked_at >= (OLDEST_CHUNK_SECONDS if busy else _IDLE_TICK_SECONDS)
        ):
            self._ticked_at, self._active_at = now, None if quiet else self._active_at
            self.send_soon(partial(self.lease.outbox.append, Tick(time.time(), quiet), [self.partition]))

    def _send(self, joined: Joined, offset: int) -> None:
        if joined.labelled:
            self.lease.outbox.append(joined.labelled, list(range(self.site.partitions)))
        for outcome, row_id, label in joined.unused:
            _return_label(self, f"{outcome}-label", row_id, label, offset)

    def _report(self, joined: Joined) -> None:
        for outcome, count in joined.outcomes.items():
            self.site.telemetry.count_labels(outcome, count)  # type: ignore[arg-type]
