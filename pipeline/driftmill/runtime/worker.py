"""One worker: intake, the agents and the metrics endpoint in one process."""

import asyncio
import logging
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.kafka.topics import ensure_topics, is_memory_broker
from driftmill.models import first_learner
from driftmill.operator import Operator
from driftmill.runtime.agents import Agents
from driftmill.runtime.host import WorkerContext
from driftmill.runtime.intake import Intake
from driftmill.runtime.malloc_tuning import tune_malloc
from driftmill.runtime.partitions import Partitions
from driftmill.telemetry.metrics import Telemetry

_STALL_SECONDS = 300.0
_PROBE_SECONDS = 2.0

log = logging.getLogger(__name__)


def run_worker(config: Config, connect: Callable[[], AdminClient], accept_gap: bool = False) -> None:
    """Runs until SIGINT or SIGTERM."""
    operators = config.resolved_operators()
    # A wrong setting is named before anything is created.
    for operator in operators:
        Operator(operator, learner=first_learner(operator))
    admin = connect()
    counts = ensure_topics(config)
    if is_memory_broker(admin):
        config = msgspec.structs.replace(config, exactly_once=False)
    elif config.partitions not in (None, counts["log"]):
        raise UserError(
            f"the pipeline {config.name} has {counts['log']} partitions, not {config.partitions}; leave "
            "the setting out, or export the models and start a pipeline of another name from them"
        )
    if counts["snapshots"] < counts["log"]:
        raise UserError(f"{config.topic_names().snapshots} needs {counts['log']} partitions, as the log has")
    with closing(Telemetry([operator.name for operator in operators])) as telemetry:
        asyncio.run(_Worker(WorkerContext(config, counts["log"], telemetry, accept_gap), admin).run())


class _Worker:
    def __init__(self, site: WorkerContext, admin: AdminClient) -> None:
        self._site, self._admin = site, admin
        self._partitions = Partitions(site)
        self._records = Intake(site, "records")
        self._labels = Intake(site, "labels", self._labels_run_ahead)
        self._loop_seen = time.monotonic()
        self._broker_answers = True

    def _labels_run_ahead(self) -> bool:
        """Working off a backlog, labels would outrun their rows by more than the joiner can hold."""
        return (
            self._records.lag > 0
            and self._partitions.most_early_labels() > self._site.config.pending_rows / 4
        )

    def _health(self) -> list[str]:
        stalled = time.monotonic() - self._loop_seen
        return [f"the agents have not run for {stalled:.0f} s"] if stalled > _STALL_SECONDS else []

    def _readiness(self) -> list[str]:
        others = (
            self._records.problem,
            self._labels.problem,
            not self._broker_answers and "Kafka does not answer",
        )
        return [*self._health(), *self._partitions.problems(), *(problem for problem in others if problem)]

    async def run(self) -> None:
        config, loop = self._site.config, asyncio.get_running_loop()
        # A commit mostly waits, and no fold's should queue behind another's.
        loop.set_default_executor(
            ThreadPoolExecutor((len(config.resolved_operators()) + 2) * self._site.partitions)
        )
        port = self._site.telemetry.serve(
            config.metrics.host, config.metrics.port, self._health, self._readiness
        )
        topics = config.topic_names()
        log.info("Reading %s and writing %s on %s.", topics.records, topics.predictions, config.broker)
        log.info("Metrics are at http://%s:%d/metrics", config.metrics.host, port)
        stopping, stop_threads = asyncio.Event(), threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stopping.set)
        with tempfile.TemporaryDirectory(prefix="driftmill-") as directory:
            agents = Agents(config, self._partitions, Path(directory))
            tune_malloc()
            intakes = [_in_thread(intake.run, stop_threads) for intake in (self._records, self._labels)]
            _in_thread(self._probe_broker, stop_threads)
            jobs: list[Coroutine[Any, Any, Any]] = [
                agents.serve(),
                self._partitions.maintain(agents.seek),
                self._beat(),
                stopping.wait(),
            ]
            tasks = [asyncio.create_task(job) for job in jobs]
            try:
                done, _ = await asyncio.wait([*tasks, *intakes], return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
            except ExceptionGroup as group:
                raise group.exceptions[0] from None
            finally:
                stop_threads.set()
                try:
                    await self._partitions.release()
                finally:
                    await agents.stop()
                    await asyncio.wait(intakes)
        log.info("Stopped.")

    async def _beat(self) -> None:
        while True:
            self._loop_seen = time.monotonic()
            await asyncio.sleep(1)

    def _probe_broker(self, stop: threading.Event) -> None:
        while not stop.wait(_PROBE_SECONDS):
            try:
                self._admin.list_topics(self._site.config.topic_names().log, timeout=_PROBE_SECONDS)
                self._broker_answers = True
            except KafkaException:
                self._broker_answers = False


def _in_thread(job: Any, stop: threading.Event) -> "asyncio.Future[Any]":
    """On a thread of its own, leaving the loop's pool to the commits."""
    pool = ThreadPoolExecutor(1)
    future = asyncio.wrap_future(pool.submit(job, stop))
    pool.shutdown(wait=False)
    return future
