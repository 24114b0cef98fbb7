"""What the worker's benchmarks share: a broker, Covertype as messages, and someone to answer requests."""

import contextlib
import os
import threading
import uuid

import msgspec
import pyarrow as pa
import pyarrow.csv
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from driftmill.config import Config
from driftmill.devbroker.broker import LocalBroker
from driftmill.kafka.connection import consumer_settings, producer_settings
from driftmill.kafka.topics import ensure_topics

BLOCK_ROWS = 2000


@contextlib.contextmanager
def broker():
    if address := os.environ.get("DRIFTMILL_TEST_BROKER"):
        yield address
        return
    with LocalBroker() as kafka:
        yield kafka.address


def new_config(address, **settings):
    return Config(broker=address, name=f"bench-{uuid.uuid4().hex[:8]}", **settings)


class Covertype:
    """Its rows in order, again and again, with the row number as id."""

    def __init__(self, data):
        options = pyarrow.csv.ConvertOptions(column_types={"class": pa.string()})
        table = pyarrow.csv.read_csv(data / "covertype.csv.gz", convert_options=options)
        self.table = table.rename_columns({"class": "label"}).slice(0, len(table) // BLOCK_ROWS * BLOCK_ROWS)
        self.labels = self.table["label"].to_pylist()

    def blocks(self, count, labelled):
        table = self.table if labelled else self.table.drop_columns("label")
        for start in range(0, count, BLOCK_ROWS):
            ids = pa.array(range(start, start + BLOCK_ROWS))
            yield table.slice(start % len(table), BLOCK_ROWS).append_column("id", ids)

    def json(self, count, labelled=True):
        for block in self.blocks(count, labelled):
            yield from map(msgspec.json.encode, block.to_pylist())

    def arrow(self, count, labelled=True):
        for block in self.blocks(count, labelled):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, block.schema) as writer:
                writer.write_table(block)
            yield sink.getvalue().to_pybytes()

    @contextlib.contextmanager
    def answering(self, config):
        """Answers the pipeline's label requests meanwhile."""
        topics, done = config.topic_names(), threading.Event()
        partitions = range(ensure_topics(config)["label_requests"])

        def answer():
            producer = Producer(producer_settings(config))
            with contextlib.closing(
                Consumer(consumer_settings(config, f"{config.name}.labeller"))
            ) as requests:
                requests.assign(
                    [TopicPartition(topics.label_requests, p, OFFSET_BEGINNING) for p in partitions]
                )
                while not done.is_set():
                    for message in requests.consume(5000, 0.05):
                        i = msgspec.json.decode(message.value())["id"]
                        label = {"id": i, "label": self.labels[i % len(self.labels)]}
                        producer.produce(topics.labels, msgspec.json.encode(label))
            producer.flush()

        thread = threading.Thread(target=answer)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
