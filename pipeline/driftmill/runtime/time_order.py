"""Reads all partitions of the records topic as one stream, in order of event time.

Kafka hands over a backlog a partition at a time, hours out of step. Counted so, a host would seem to act in
bursts and its clock to jump. Each partition keeps its own order, so offsets are committed as ever.
"""

import time
from collections.abc import Callable
from itertools import groupby

import numpy as np
from confluent_kafka import Consumer, Message, TopicPartition
from numpy.lib.stride_tricks import sliding_window_view

from driftmill.runtime.steps import StepReader

_QUIET_SECONDS = 0.5
"""How long a message waits for an earlier one on a partition that has been read to its end."""
_STUCK_SECONDS = 10.0
"""And on one that has more but delivers nothing, as when its leader is down."""
_ALL_BYTES, _LEAST_BYTES = 128 * 1024**2, 2 * 1024**2
_MESSAGE_BYTES = 400
"""What a message costs in memory beside its value."""
_WITNESSES, _SPIKE_SECONDS = 8, 3600

ReadTimes = Callable[[list[Message]], tuple[np.ndarray, int]]
"""Gives each message's event time, NaN where it has none, and the number of rows in them all."""


class _Queue:
    def __init__(self, where: TopicPartition) -> None:
        self.where = where
        self.messages: list[Message] = []
        self.times, self.arrivals, self.sizes = np.empty((3, 0))
        self.latest = -np.inf
        """The time of the last message released."""
        self.heard = 0.0
        self.is_paused = False

    def add(self, messages: list[Message], times: np.ndarray, now: float) -> None:
        times = np.nan_to_num(times, nan=-np.inf)
        # One time far in the future must not hold up all that follows it.
        following = np.append(times[1:], [times[-2:].min()] * _WITNESSES)
        witnessed = sliding_window_view(following, _WITNESSES).max(axis=1)
        is_spike = times > witnessed + _SPIKE_SECONDS
        self.messages += messages
        self.times = np.append(self.times, np.where(is_spike, following[: len(times)], times))
        self.arrivals = np.append(self.arrivals, np.full(len(messages), now))
        self.sizes = np.append(self.sizes, np.fromiter(map(len, messages), float) + _MESSAGE_BYTES)
        self.heard = now

    def release(self, count: int) -> list[Message]:
        released, self.messages = self.messages[:count], self.messages[count:]
        self.latest = self.times[count - 1] if count else self.latest
        self.times, self.arrivals, self.sizes = self.times[count:], self.arrivals[count:], self.sizes[count:]
        return released


class TimeOrder:
    """Stands in for the consumer, which must be assigned to `starts`."""

    def __init__(self, consumer: Consumer, starts: list[TopicPartition], read_times: ReadTimes) -> None:
        self._consumer, self._read_times = consumer, read_times
        self._queues = {where.partition: _Queue(where) for where in starts}
        self._room = max(_ALL_BYTES // len(starts), _LEAST_BYTES)
        self._reader = StepReader()
        self._waited = 0.0
        """The clock for every wait. It runs only while polling, as only then could a message have come."""
        consumer.resume(starts)

    def __len__(self) -> int:
        return sum(len(queue.messages) for queue in self._queues.values())

    def consume(self, count: int, timeout: float) -> list[Message]:
        deadline = time.monotonic() + timeout
        ready = self._release(count)
        while self._read(0 if ready else max(deadline - time.monotonic(), 0)) and not ready:
            ready = self._release(count)
            if time.monotonic() > deadline:
                break
        return ready

    def _read(self, timeout: float) -> bool:
        start = time.monotonic()
        messages = self._reader.take(self._consumer, timeout, just_one=False)
        self._waited += time.monotonic() - start
        if messages:
            messages = sorted(messages, key=lambda message: message.partition() or 0)
            times, rows = self._read_times(messages)
            self._reader.has_more(rows)
            for partition, group in groupby(messages, Message.partition):
                own = list(group)
                # After a rebalance anything may come, and all is read again.
                if partition in self._queues:
                    self._queues[partition].add(own, times[: len(own)], self._waited)
                times = times[len(own) :]
        for queue in self._queues.values():
            is_full = queue.sizes.sum() > (self._room / 2 if queue.is_paused else self._room)
            if is_full != queue.is_paused:
                (self._consumer.pause if is_full else self._consumer.resume)([queue.where])
                queue.is_paused, queue.heard = is_full, self._waited
        return bool(messages)

    def _release(self, count: int) -> list[Message]:
        queues = list(self._queues.values())
        keys = [np.maximum.accumulate(queue.times) for queue in queues]
        horizon = self._horizon(queues, keys)
        heads = [own[: min(np.searchsorted(own, horizon, "right"), count)] for own in keys]
        order = np.argsort(np.concatenate(heads), kind="stable")[:count]
        owners = np.repeat(np.arange(len(queues)), list(map(len, heads)))[order]
        shares = np.bincount(owners, minlength=len(queues)).tolist()
        released = [iter(queue.release(share)) for queue, share in zip(queues, shares, strict=True)]
        return [next(released[owner]) for owner in owners.tolist()]

    def _horizon(self, queues: list[_Queue], keys: list[np.ndarray]) -> float:
        """The event time up to which no partition is likely to deliver anything more."""
        reached = [own[-1] if len(own) else queue.latest for queue, own in zip(queues, keys, strict=True)]
        overdue = max(
            own[queue.arrivals <= self._waited - _QUIET_SECONDS].max(initial=-np.inf)
            for queue, own in zip(queues, keys, strict=True)
        )
        positions = self._consumer.position([queue.where for queue in queues])
        for queue, position, time_reached in zip(queues, positions, reached, strict=True):
            first, end = self._consumer.get_watermark_offsets(queue.where, cached=True)
            has_more = end < 0 or max(position.offset, queue.where.offset, first, 0) < end
            if queue.is_paused or (has_more and self._waited - queue.heard < _STUCK_SECONDS):
                overdue = min(overdue, time_reached)
        return max(min(reached), overdue)
