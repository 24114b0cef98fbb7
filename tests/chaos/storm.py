"""Injects faults into a running pipeline, in an order that a seed fixes."""

import os
import random
import signal
import tempfile
import time
from contextlib import closing
from pathlib import Path

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from driftmill.kafka.connection import consumer_settings, producer_settings
from driftmill.kafka.store import JOINER, SESSION_SECONDS, progress_group, read_snapshots
from driftmill.wire.snapshots import SLOTS, assemble
from tests.chaos.audit import audit
from tests.chaos.traffic import Traffic
from tests.pipeline import Worker, scan, wait_until

PLACES = ("intake.records", "intake.labels", "_joiner", "operator", "snapshot")
FAULTS = (
    "kill",
    *(f"kill in {place}" for place in PLACES),
    "freeze",
    "freeze in operator",
    "freeze in intake.records",
    "join",
    "leave",
    "kill broker",
    "corrupt snapshot",
    "tear snapshot",
)


class Storm:
    def __init__(self, config, kafka=None, seed=0, rate=1000):
        self.config, self.kafka, self.random = config, kafka, random.Random(seed)
        self.traffic = Traffic(config, rate)
        self.workers = []
        self._traps = tempfile.TemporaryDirectory(prefix="traps-")

    def __enter__(self):
        self._start().wait_ready()
        self.traffic.start()
        return self

    def __exit__(self, kind, *_):
        self.traffic.done.set()
        for worker in self.workers:
            if kind:
                worker.process.send_signal(signal.SIGUSR1)  # It prints where each thread stands.
                time.sleep(0.5)
                print(worker.output)
            worker.kill()

    def inject(self, fault):
        """Returns once the fault has happened and the pipeline has resumed, or is about to."""
        time.sleep(self.random.uniform(0, 1.5))
        action, _, place = fault.partition(" in ")
        getattr(self, f"_{action.replace(' ', '_')}")(*[place] if place else [])
        # Half the time the next fault lands in the middle of the recovery.
        if self.random.random() < 0.5:
            self._wait_ready()

    def finish(self):
        """Lets the pipeline catch up, stops it, and audits it."""
        self._wait_ready()
        self.traffic.finish()
        wanted = self.traffic.records * len(self.config.resolved_operators())
        assert sum(1 for _ in scan(self.config, "predictions", wanted)) >= wanted
        wait_until(self._is_drained, "the log to be read to its end")
        for worker in self.workers:
            worker.process.terminate()
        assert [worker.process.wait(60) for worker in self.workers] == [0] * len(self.workers)
        return audit(self.config, range(self.traffic.records), self.traffic.broken)

    def _is_drained(self):
        def progress():
            where = [TopicPartition(self.config.topic_names().log, p) for p in range(self.config.partitions)]
            group = progress_group(self.config, JOINER)
            with closing(Consumer(consumer_settings(self.config, group))) as consumer:
                return [each.offset for each in consumer.committed(where, timeout=30)]

        before = progress()
        time.sleep(2 * self.config.quiet_seconds + 1)
        return progress() == before and all(worker.get("/readyz")[0] == 200 for worker in self.workers)

    def _start(self):
        environment = os.environ | {"TRAP_DIRECTORY": self._traps.name}
        program = [Path(__file__).with_name("trapped_worker.py")]
        self.workers.append(Worker(self.config, env=environment, program=program))
        return self.workers[-1]

    def _wait_ready(self):
        for worker in self.workers:
            worker.wait_ready()

    def _strike(self, number, place):
        """Signals a worker now or, given a place, when one next gets there."""
        if place is None:
            victim = self.random.choice(self.workers)
            assert victim.process.poll() is None, victim.output
            victim.process.send_signal(number)
            return victim
        while True:
            victim = self.random.choice(self.workers)
            victim.wait_ready()
            trap, draft = Path(self._traps.name, str(victim.process.pid)), Path(self._traps.name, "draft")
            draft.write_text(f"{place} {number.name}")
            draft.rename(trap)
            deadline = time.monotonic() + 2 * self.config.snapshot_seconds + 5
            wait_until(lambda trap=trap, deadline=deadline: not trap.exists() or time.monotonic() > deadline)
            try:
                trap.unlink()  # It has no partition, so try another.
            except FileNotFoundError:
                return victim

    def _kill(self, place=None):
        victim = self._strike(signal.SIGKILL, place)
        assert victim.process.wait(60) == -signal.SIGKILL, victim.output
        self.workers.remove(victim)
        self._start()

    def _freeze(self, place=None):
        """Past its session, and until another worker has its partitions."""
        if len(self.workers) == 1:
            self._start()
        self._wait_ready()
        victim = self._strike(signal.SIGSTOP, place)
        time.sleep(SESSION_SECONDS + 2)
        for worker in self.workers:
            if worker is not victim:
                worker.wait_ready()
        victim.process.send_signal(signal.SIGCONT)

    def _join(self):
        if len(self.workers) == 3:
            self._leave()
        self._start().wait_ready()

    def _leave(self):
        if len(self.workers) == 1:
            self._start()
        victim = self.random.choice(self.workers)
        victim.wait_ready()
        assert victim.stop() == 0, victim.output
        self.workers.remove(victim)

    def _kill_broker(self):
        self._wait_ready()  # A worker that starts with no broker exits, as it should.
        self.kafka.kill()
        time.sleep(self.random.uniform(0, 5))
        self.kafka.start()

    def _corrupt_snapshot(self, value=b"not what was written"):
        """Kills every worker, and spoils the first part of some fold's newest snapshot."""
        name = self.random.choice([JOINER, *(each.name for each in self.config.resolved_operators())])
        partition = self.random.randrange(self.config.partitions)

        def newest_of_two():
            try:
                saved, faults = assemble(name, read_snapshots(self.config, partition, [name]))
            except KafkaException:
                return None
            return not faults and saved and saved.description.sequence > 0 and saved.description

        self._wait_ready()
        wait_until(newest_of_two, "two whole snapshots")
        while self.workers:
            self.workers.pop().kill()
        key = f"{name}/{wait_until(newest_of_two).sequence % SLOTS}/0"
        producer = Producer(producer_settings(self.config))
        producer.produce(self.config.topic_names().snapshots, value, key, partition)
        assert producer.flush(30) == 0
        worker = self._start()
        wait_until(lambda: "is damaged" in worker.output, "the damage to be reported")

    def _tear_snapshot(self):
        self._corrupt_snapshot(None)
