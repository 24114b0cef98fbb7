"""Keeps the hosts of this worker in step with the partitions that Kafka has given it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count

from confluent_kafka import KafkaException

from driftmill.errors import UserError
from driftmill.kafka.store import JOINER
from driftmill.runtime.delivery import Delivery
from driftmill.runtime.host import Host, WorkerContext
from driftmill.runtime.hosts import JoinerHost
from driftmill.runtime.recovery import recover

_ROUND_SECONDS = 0.1
_RETRY_SECONDS = 0.5

log = logging.getLogger(__name__)

Seek = Callable[[int, int, int], Awaitable[None]]
"""Takes a partition, an offset, and the number with which to stamp what is fetched from there."""


class Partitions:
    def __init__(self, site: WorkerContext) -> None:
        self._site = site
        self._assigned: set[int] | None = None
        """None while the group rebalances."""
        self._hosts: dict[int, dict[str, Host]] = {}
        self._seeks: dict[int, int] = {}
        """The seek whose deliveries count. A partition without one needs one."""
        self._seek_numbers = count()
        self._lock = asyncio.Lock()
        self._changed = asyncio.Event()

    def assign(self, partitions: set[int]) -> None:
        log.info(
            "This worker has %s.",
            f"partitions {sorted(partitions)}" if partitions else "no partition: it stands by",
        )
        self._assigned = partitions
        self.seek_again()

    def seek_again(self) -> None:
        self._seeks.clear()
        self._changed.set()

    async def release(self) -> None:
        self._assigned = None
        async with self._lock:
            await asyncio.gather(*map(self._unload, list(self._hosts)))

    async def deliver(self, name: str, delivery: Delivery) -> None:
        host = self._hosts.get(delivery.partition, {}).get(name)
        if host is None or not host.is_reading or delivery.seek != self._seeks.get(delivery.partition):
            return
        # Faust drops what is in flight when the group rebalances, so no entry is trusted to be the next.
        if delivery.after > host.offset:
            del self._seeks[delivery.partition]
            return
        await host.take(delivery)

    async def maintain(self, seek: Seek) -> None:
        while True:
            async with self._lock, asyncio.TaskGroup() as group:
                for partition in self._assigned or ():
                    group.create_task(self._maintain(partition, seek))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _ROUND_SECONDS)
            self._changed.clear()

    def problems(self) -> list[str]:
        """Why this worker is not predicting all that it should. Safe to call from any thread."""
        assigned, loaded = self._assigned, dict(self._hosts)
        if assigned is None:
            return ["waiting for the consumer group to assign partitions"]
        problems = [f"partition {partition} is loading" for partition in assigned - loaded.keys()]
        for partition, hosts in loaded.items():
            waiting = (host for host in hosts.values() if not host.is_live)
            problems += [
                host.failure or f"{host.name} is recovering on partition {partition}" for host in waiting
            ]
        return problems

    def most_early_labels(self) -> int:
        """Safe to call from any thread."""
        joiners = (hosts[JOINER] for hosts in list(self._hosts.values()))
        return max((len(host.fold.early) for host in joiners if isinstance(host, JoinerHost)), default=0)

    async def _maintain(self, partition: int, seek: Seek) -> None:
        for host in self._hosts.get(partition, {}).values():
            if host.committer.done():
                host.committer.result()
            if host.name == JOINER and host.failure:
                raise UserError(host.failure)
        if any(host.lost for host in self._hosts.get(partition, {}).values()):
            await self._unload(partition)
            # If another worker took over, this is time for the group to say so before we fence it in turn.
            await asyncio.sleep(2 * _RETRY_SECONDS)
        if partition not in (self._assigned or ()) or not (
            partition in self._hosts or await self._load(partition)
        ):
            return
        hosts = self._hosts[partition]
        if partition not in self._seeks and self._assigned is not None:
            self._seeks[partition] = number = next(self._seek_numbers)
            await seek(partition, min(host.offset for host in hosts.values() if not host.failure), number)
        if isinstance(joiner := hosts[JOINER], JoinerHost):
            joiner.tick_if_due()

    async def _load(self, partition: int) -> bool:
        try:
            hosts = await asyncio.to_thread(recover, self._site, partition)
        except KafkaException as error:
            log.warning("Partition %d could not be loaded, and will be tried again: %s", partition, error)
            await asyncio.sleep(_RETRY_SECONDS)
            return False
        for host in hosts.values():
            host.start()
        self._hosts[partition] = hosts
        self._seeks.pop(partition, None)
        return True

    async def _unload(self, partition: int) -> None:
        await asyncio.gather(*(host.close() for host in self._hosts.pop(partition).values()))
