"""The reader that merges partitions, on a real broker."""

from contextlib import closing

import numpy as np
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from driftmill.kafka.connection import consumer_settings, producer_settings
from driftmill.kafka.topics import ensure_topics
from driftmill.runtime import time_order
from tests.pipeline import PATIENCE, configured, wait_until


def merged(config, *partitions):
    """The messages, which are times as text, as the reader gives them; and the most that it held."""
    config = configured(config, partitions=len(partitions))
    ensure_topics(config, ["records"])
    topic, producer = config.topic_names().records, Producer(producer_settings(config) | {"batch.size": 2000})
    for partition, times in enumerate(partitions):
        for each in times:
            producer.produce(topic, str(each), partition=partition)
    assert producer.flush(PATIENCE) == 0
    starts = [TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(len(partitions))]
    with closing(Consumer(consumer_settings(config, config.name))) as consumer:
        consumer.assign(starts)
        reader = time_order.TimeOrder(
            consumer, starts, lambda messages: (np.array([float(m.value()) for m in messages]), len(messages))
        )
        got, held = [], []

        def is_done():
            while messages := reader.consume(500, 0.1):
                got.extend(float(message.value()) for message in messages)
                held.append(len(reader))
            return len(got) >= sum(map(len, partitions))

        wait_until(is_done, "all messages")
    return got, max(held)


def test_a_backlog_far_out_of_step_is_merged_in_bounded_memory(config, monkeypatch):
    monkeypatch.setattr(time_order, "_ALL_BYTES", 0)
    got, held = merged(config, range(20_000, 40_000), [], range(0, 20_000, 2), range(1, 20_000, 2))
    assert got == list(range(40_000))
    assert held < 3 * (time_order._LEAST_BYTES / time_order._MESSAGE_BYTES + 2000)


@pytest.mark.parametrize("odd", [4e9, float("nan")])
def test_a_wrong_or_missing_time_holds_nothing_up(config, odd):
    got, _ = merged(config, [*range(0, 100, 2), odd, *range(100, 200, 2)], range(1, 200, 2))
    assert len(got) == 201
    assert [each for each in got if each < 200] == list(range(200))
