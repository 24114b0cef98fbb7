"""Topics that their owner made with a small limit on a message, or that refuse for another reason."""

import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from driftmill.config import Fields, OperatorConfig
from driftmill.records.arrow_blocks import write_block
from tests.intake.broker_acts import Topic, watch
from tests.pipeline import Worker, blobs, configured, read, scan, send, wait_until

RANDOM = np.random.default_rng(0)


def noise(size):
    """Text that does not compress."""
    return RANDOM.integers(35, 91, size, np.uint8).tobytes().decode()


def huge_row(row_id):
    """Legal, and 1.7 MB."""
    return write_block(pa.table({"id": [row_id]} | {f"f{i}": [noise(4000)] for i in range(425)}))


def letters(config, at_least):
    found = scan(config, "dead_letters", at_least)
    return [
        {name: text.decode() for name, text in each.headers()} | {"value": each.value()} for each in found
    ]


def test_a_row_too_large_for_the_log_is_one_dead_letter_until_the_limit_is_raised(config):
    config = configured(config, "randpg")
    log, row = Topic(config, "log"), huge_row(5)
    log.create()
    with Worker(config) as worker:
        send(config, "records", [*blobs(5), row, *blobs(5, 6)])
        assert [each["id"] for each in read(config, "predictions", 10)] == [*range(5), *range(6, 11)]
        (letter,) = letters(config, 1)
        assert (letter["cause"], letter["offset"], letter["value"]) == ("too-large", "5", row)
        worker.wait_ready()

        log.set("max.message.bytes", 8_000_000)
        wait_until(lambda: f"The size limit of {log.name} has changed" in worker.output)
        send(config, "records", [row])
        assert read(config, "predictions", 11)[-1]["id"] == 5

        # A refusal that nothing can mend: a compacted topic wants a key, and log entries have none.
        log.set("cleanup.policy", "compact")
        sent = 11

        def is_refused():
            """The broker applies a setting a moment after it has accepted it, so one record may pass."""
            nonlocal sent
            send(config, "records", blobs(1, sent))
            sent += 1
            return f"records failed, and tries again: writing to {log.name}" in worker.get("/readyz")[1]

        wait_until(is_refused)
        wait_until(lambda: f"Waiting: intake from {config.topic_names().records} failed" in worker.output)
        assert {worker.get("/readyz")[0] for _ in range(100)} == {503}
        assert worker.metric('driftmill_intake_lag_messages{topic="records"}') >= 1
        log.set("cleanup.policy", "delete")
        assert len(read(config, "predictions", sent)) == sent
        worker.wait_ready()


@pytest.mark.long
def test_small_limits_on_every_topic_stall_nothing_with_context_on(config):
    fields = Fields(time="at", entities=("proto",), carry=("note",), ignore=("note",))
    config = configured(config, OperatorConfig(learner="randpg", label_budget=1.0), fields=fields)
    limits = {"log": 60_000, "snapshots": 20_000, "status": 2200, "dead_letters": 5000}
    for key, limit in (limits | {"predictions": 3000, "label_requests": 3000}).items():
        Topic(config, key).create(limit)
    classes = [noise(60) for _ in range(30)]
    rows = [row | {"at": 1.7e9 + row["id"], "label": classes[row["id"] % 30]} for row in blobs(1500)]
    noted = [row | {"note": noise(3900)} for row in blobs(20, 1500, labelled=False)]
    with Worker(config) as worker:
        send(config, "records", [*rows, *noted, huge_row("huge")])
        assert [each["id"] for each in read(config, "predictions", 1500)] == list(range(1500))
        topics = config.topic_names()
        wait_until(lambda: topics.label_requests in {each["topic"] for each in letters(config, 22)})
        found = letters(config, 22)
        assert {each["cause"] for each in found} == {"too-large"}
        sources = Counter(each["topic"] for each in found)
        assert (sources[topics.records], sources[topics.predictions]) == (1, 20)
        ids = [json.loads(each["value"])["id"] for each in found if each["topic"] == topics.predictions]
        assert ids == list(range(1500, 1520))
        assert [int(each["cut-from-bytes"]) > 1e6 for each in found if each["topic"] == topics.records] == [
            True
        ]
        wait_until(
            lambda: any("lack their figures" in str(each["warnings"]) for each in read(config, "status"))
        )
        assert f"too large for {topics.predictions} become dead letters" in watch(config)
        worker.wait_ready()
    with Worker(config) as worker:
        assert worker.metric('driftmill_restores_total{operator="randpg"}') >= 1
        assert "afresh" not in worker.output
