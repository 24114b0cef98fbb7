"""Topics that expire, are deleted or grow under a pipeline."""

import time
from collections import Counter

import pytest

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.kafka.reader import Reader
from tests.intake.broker_acts import Topic, paused, watch
from tests.pipeline import Worker, blobs, configured, read, wait_until

WITH_AND_WITHOUT_CONTEXT = pytest.mark.parametrize(
    "fields", [Fields(), Fields(time="at", entities=("proto",))], ids=["plain", "context"]
)


def rows(start, stop):
    return [row | {"at": 1.7e9 + row["id"]} for row in blobs(stop - start, start, labelled=False)]


def answers(start, stop):
    return [{"id": i, "label": "web"} for i in range(start, stop)]


def lost(worker, topic):
    return worker.metric(f'driftmill_records_lost_total{{topic="{topic}"}}')


def let_fetches_end():
    """A fetch that is waiting at the broker would bring a paused worker the first new messages."""
    time.sleep(0.3)


@WITH_AND_WITHOUT_CONTEXT
def test_every_record_is_predicted_once_or_counted_as_lost(config, fields):
    config = configured(config, "randpg", fields=fields)
    records, labels, log = (Topic(config, key) for key in ("records", "labels", "log"))
    expected = []

    def expect(ids):
        expected.extend(ids)
        assert Counter(each["id"] for each in read(config, "predictions", len(expected))) == Counter(expected)

    with Worker(config) as worker:
        # A sender's commit marker is neither lag nor, once it has expired, a loss.
        records.write(rows(0, 99), in_transaction=True)
        expect(range(99))
        wait_until(lambda: records.committed(f"{config.name}.intake.records") == 100)

        with paused(worker):
            let_fetches_end()
            records.write(rows(100, 600))
            records.expire(500)
            labels.write(answers(0, 30))
            labels.expire(20)
        expect(range(500, 600))
        wait_until(lambda: worker.metric('driftmill_intake_accepted_total{topic="labels"}') == 10)
        assert (lost(worker, "records"), lost(worker, "labels")) == (400, 20)
        assert f"offsets 100 to 499 of partition 0 of {records.name}" in worker.output
        wait_until(lambda: "Warning: Retention removed offsets 100 to 499" in watch(config))

        # Refilled to short of the old offset, then past it.
        for ids in range(1000, 1200), range(2000, 2700):
            with paused(worker):
                records.delete()
                records.create()
                records.write(rows(ids.start, ids.stop))
            expect(ids)
        assert f"{records.name} was deleted and made again" in worker.output

        records.grow(2)
        records.write(rows(3000, 3050), partition=1)
        assert len(read(config, "predictions", len(expected) + 50, timeout=60)) == len(expected) + 50
        expect(range(3000, 3050))
        worker.wait_ready()
        wait_until(lambda: worker.metric("driftmill_intake_lag_messages") == 0)
        assert lost(worker, "records") == 400

    # While it is stopped, the log expires whole, and so do some of the records and labels that wait.
    log.expire()
    records.write(rows(4000, 4100))
    records.expire(700 + 60)
    labels.write(answers(30, 40))
    labels.expire()
    with Worker(config) as worker:
        expect(range(4060, 4100))
        assert (lost(worker, "records"), lost(worker, "labels")) == (60, 10)
        assert f"offsets 30 to 39 of partition 0 of {labels.name}" in worker.output

        labels.delete()
        wait_until(lambda: "the topic has been deleted" in worker.get("/readyz")[1])
        labels.create()
        labels.write(answers(4060, 4065))
        wait_until(lambda: worker.metric('driftmill_intake_accepted_total{topic="labels"}') == 5)
        worker.wait_ready()
        assert (lost(worker, "records"), lost(worker, "labels")) == (60, 10)


def test_a_reader_follows_added_partitions_and_notices_a_new_topic(config):
    topic, seen = Topic(config, "predictions"), []
    topic.create()
    with Reader(config) as view, Reader(config, refuse_gaps=True) as export:
        for reader in view, export:
            reader.join(topic.name)
        topic.grow(2)
        topic.write([1], partition=1)
        wait_until(lambda: view.poll(0.05), "the added partition")
        topic.delete()
        topic.create()
        topic.write([2, 3])
        wait_until(lambda: seen.extend(each.value() for each in view.poll(0.05)) or seen[-2:] == [b"2", b"3"])
        with pytest.raises(UserError, match="deleted and made again"):
            export.poll(0)
