"""Runs real workers and talks to their topics as an outside client would."""

import json
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition

from driftmill.config import OperatorConfig
from driftmill.kafka.connection import consumer_settings, producer_settings
from driftmill.kafka.topics import MESSAGE_BYTES, ensure_topics

PATIENCE = 150
"""Seconds. Generous, as a worker may first have to compile its kernels on a busy machine."""


def configured(config, *operators, **changes):
    """The config with these operators (learner names or OperatorConfigs) and other changes."""
    operators = [OperatorConfig(learner=each) if isinstance(each, str) else each for each in operators]
    return msgspec.structs.replace(config, operators=tuple(operators) or config.operators, **changes)


def driftmill(*arguments, timeout=PATIENCE, **options):
    command = [sys.executable, "-m", "driftmill", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def wait_until(condition, what="the condition", timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def _toml(value):
    if isinstance(value, msgspec.Struct):
        return "{" + ", ".join(_assignments(value)) + "}"
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items() if item is not None) + "}"
        )
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value)


def _assignments(section):
    """Without the defaults, so that an earlier release can read a config that uses nothing newer."""
    for field in msgspec.structs.fields(section):
        if (value := getattr(section, field.name)) != field.default:
            yield f"{field.encode_name} = {_toml(value)}"


def write_config(config, path):
    path.write_text("\n".join(_assignments(config)))
    return path


class Worker:
    """A `driftmill run` process. As a context manager it waits until ready, and stops it afterwards."""

    def __init__(self, config, *arguments, env=None, program=("-m", "driftmill")):
        self._directory = tempfile.TemporaryDirectory(prefix="worker-")
        directory = Path(self._directory.name)
        self._output = directory / "output"
        path = write_config(config, directory / "pipeline.toml")
        port = ["--metrics-port", "0"] if config.metrics.port is None else []
        with self._output.open("w") as output:
            command = [sys.executable, *program, "run", path, *port, *arguments]
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env=env)

    def __enter__(self):
        try:
            self.wait_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, kind, *_):
        if kind:
            self.kill()
            print(self.output)
        elif self.process.poll() is None:
            assert self.stop() == 0, self.output

    @property
    def output(self):
        return self._output.read_text()

    @property
    def port(self):
        return int(
            wait_until(lambda: self._alive() and re.search(r":(\d+)/metrics", self.output), "metrics")[1]
        )

    def _alive(self):
        assert self.process.poll() is None, self.output
        return True

    def get(self, path):
        """The status and text of one of its routes."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://127.0.0.1:{self.port}{path}", timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, series):
        """The sum of the series that start with this text."""
        lines = self.get("/metrics")[1].splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(series))

    def wait_ready(self):
        wait_until(lambda: self.get("/readyz")[0] == 200, "the worker to be ready")

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()


def send(config, key, messages):
    """Sends bytes as they are, and anything else as JSON, to the topic of that key, such as "records"."""
    ensure_topics(config, [key])
    topic, failures = getattr(config.topic_names(), key), []
    settings = {"message.max.bytes": MESSAGE_BYTES, "queue.buffering.max.messages": 0}
    settings |= {"on_delivery": lambda error, _: failures.append(error), "delivery.report.only.error": True}
    producer = Producer(producer_settings(config) | settings)
    for message in messages:
        producer.produce(topic, message if isinstance(message, bytes) else msgspec.json.encode(message))
    assert producer.flush(PATIENCE) == 0
    assert not failures


def scan(config, key, at_least=0, timeout=PATIENCE):
    """Yields the committed messages of a topic to its end, waiting until there are at least so many."""
    partitions, topic = ensure_topics(config, [key])[key], getattr(config.topic_names(), key)
    settings = consumer_settings(config, f"{config.name}.reader") | {"enable.partition.eof": True}
    with closing(Consumer(settings | {"fetch.wait.max.ms": 20})) as consumer:
        consumer.assign(
            [TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(partitions)]
        )
        count, ended, deadline = 0, set(), time.monotonic() + timeout
        while count < at_least or len(ended) < partitions:
            assert time.monotonic() < deadline, f"{topic} has {count} of {at_least} messages"
            for message in consumer.consume(10_000, 0.05):
                if message.error() is None:
                    count, deadline = count + 1, time.monotonic() + timeout
                    yield message
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    ended.add(message.partition())


def read(config, key, at_least=0, timeout=PATIENCE):
    """The same, decoded from JSON."""
    return [msgspec.json.decode(message.value()) for message in scan(config, key, at_least, timeout)]


def blobs(count, start=0, labelled=True, seed=0):
    """Records of three classes that are easy to tell apart. The class of record `i` is `blob_label(i)`."""
    noise = np.random.default_rng([seed, start]).normal(size=(count, 3)).round(3).tolist()
    return [
        {
            "id": i,
            "a": a + 6 * (i % 3 == 0),
            "b": b + 6 * (i % 3 == 1),
            "c": c,
            "proto": "tcp" if c > 0 else "udp",
        }
        | ({"label": blob_label(i)} if labelled else {})
        for i, (a, b, c) in enumerate(noise, start)
    ]


def blob_label(i):
    return ("web", "dns", "mail")[i % 3]
