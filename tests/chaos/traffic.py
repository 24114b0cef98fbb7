"""A steady stream into a pipeline, and a labeller that answers its requests."""

import threading
import time
from contextlib import closing

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from driftmill.kafka.connection import consumer_settings, producer_settings
from driftmill.kafka.topics import ensure_topics
from tests.pipeline import PATIENCE, blob_label, blobs

_STEP_SECONDS = 0.1
_CONCEPT_ROWS = 21_000


def _label(i):
    """The classes change places now and then, so that there are drift events to check."""
    return blob_label(i + i // _CONCEPT_ROWS)


class Traffic(threading.Thread):
    """One record in ten carries its label, one in fifty gets it twice, unasked, and some are broken."""

    def __init__(self, config, rate):
        super().__init__(daemon=True)
        self.config, self.step = config, max(1, int(rate * _STEP_SECONDS))
        self.records, self.broken, self.failures = 0, [], []
        self.done = threading.Event()

    def run(self):
        topics, partitions = self.config.topic_names(), ensure_topics(self.config)["label_requests"]
        reports = {
            "on_delivery": lambda error, _: self.failures.append(error),
            "delivery.report.only.error": True,
        }
        producer = Producer(producer_settings(self.config) | reports | {"queue.buffering.max.messages": 0})

        def answer(i):
            producer.produce(topics.labels, msgspec.json.encode({"id": i, "label": _label(i)}))

        with closing(Consumer(consumer_settings(self.config, f"{self.config.name}.labeller"))) as requests:
            requests.assign(
                [TopicPartition(topics.label_requests, p, OFFSET_BEGINNING) for p in range(partitions)]
            )
            due = time.monotonic()
            while not self.done.wait(max(due - time.monotonic(), 0)):
                due += _STEP_SECONDS
                for record in blobs(self.step, self.records, labelled=False):
                    i = record["id"]
                    record |= {"label": _label(i)} if i % 10 == 0 else {}
                    producer.produce(topics.records, msgspec.json.encode(record), str(i))
                    if i % 50 == 1:
                        answer(i)
                        answer(i)
                self.records += self.step
                self.broken.append(b'{"broken": %d' % self.records)
                producer.produce(topics.records, self.broken[-1])
                for message in requests.consume(10_000, 0):
                    if not message.error():
                        answer(msgspec.json.decode(message.value())["id"])
        self.failures += [None] * producer.flush(PATIENCE)

    def finish(self):
        self.done.set()
        self.join()
        assert not self.failures
