"""A real worker on Apache Kafka, seen through its public topics."""

import json
from collections import Counter

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from confluent_kafka.admin import NewTopic

from driftmill import limits
from driftmill.config import Fields, OperatorConfig, Topics
from driftmill.kafka.connection import connect
from driftmill.learners.registry import learner_names
from driftmill.wire.log import partition_of
from driftmill.wire.predictions import decode_predictions
from tests.chaos.audit import audit
from tests.pipeline import Worker, blob_label, blobs, configured, driftmill, read, scan, send, wait_until
from tests.programs import free_port


def accuracy(predictions):
    return sum(each["prediction"] == blob_label(each["id"]) for each in predictions) / len(predictions)


def test_every_learner_at_once_agrees_with_an_offline_fold_of_the_log(config):
    config = configured(config, *sorted(learner_names(), key="anomaly".__eq__))
    with Worker(config):
        send(config, "records", blobs(600) + blobs(600, 600, labelled=False))
        requests = read(config, "label_requests", 5)
        send(config, "labels", [{"id": each["id"], "label": blob_label(each["id"])} for each in requests])
        send(config, "records", blobs(300, 1200, labelled=False))
        predictions = read(config, "predictions", 1500 * len(config.operators))
        wait_until(lambda: any(each["counts"]["labels_answered"] for each in read(config, "status")))
    assert audit(config, range(1500)).faults() == {}
    for name in set(learner_names()) - {"anomaly", "dvfa", "fuzzy-art"}:
        assert (
            accuracy([each for each in predictions if each["operator"] == name and each["id"] >= 600]) > 0.9
        )
    assert {each["operator"] for each in requests} == {config.operators[0].learner}
    assert all(
        each["record"] == blobs(600, 600, labelled=False)[each["id"] - 600]
        for each in requests
        if each["id"] < 1200
    )


def test_ten_records_then_silence_are_predicted_and_learned(config):
    config = configured(
        config, "randpg", fields=Fields(id="key", label="kind"), topics=Topics(records=f"{config.name}-in")
    )
    with Worker(config) as worker:
        send(
            config,
            "records",
            [{"key": f"k{i}", "size": 100 * (i % 2), "kind": ["3", 4][i % 2]} for i in range(10)],
        )
        assert read(config, "predictions", 10)[0] == {
            "id": "k0",
            "operator": "randpg",
            "prediction": None,
            "confidence": 0,
        }
        wait_until(
            lambda: worker.metric("driftmill_labels_learned_total") == 10, "the partial chunk to be learned"
        )
        send(config, "records", [{"size": 0}, {"size": 100}])
        assert [(each["id"], each["prediction"]) for each in read(config, "predictions", 12)[10:]] == [
            (f"{config.name}-in:0:10", "3"),
            (f"{config.name}-in:0:11", 4),
        ]
        wait_until(lambda: worker.metric('driftmill_predictions_total{operator="randpg"}') == 12)
        assert worker.get("/healthz")[0] == 200


def test_a_dead_letter_is_cut_to_what_the_users_own_topic_takes(config):
    topic = config.topic_names().dead_letters
    admin = connect(config)
    admin.create_topics([NewTopic(topic, 1)])[topic].result()
    huge = json.dumps({"text": np.random.default_rng(0).bytes(1_000_000).hex()}).encode()
    with Worker(configured(config, "randpg")):
        send(config, "records", [huge, *blobs(5)])
        read(config, "predictions", 5)
        (letter,) = scan(config, "dead_letters", 1)
    assert huge.startswith(letter.value())
    assert int(dict(letter.headers())["cut-from-bytes"]) == len(huge)


def test_bad_messages_become_dead_letters_while_the_stream_goes_on(config):
    bad = {
        b'{"id": 1, "a":': "broken-json",
        b"\xff\xfe": "broken-json",
        b"[1, 2]": "not-an-object",
        b'{"a":' * 5000 + b"1" + b"}" * 5000: "too-deep",
        json.dumps({"a": "x" * 2 * limits.RECORD_BYTES}).encode(): "too-large",
    }
    config = configured(config, "randpg")
    with Worker(config):
        send(config, "records", [*blobs(5), *bad, *blobs(5, 5, labelled=False)])
        assert [each["id"] for each in read(config, "predictions", 10)] == list(range(10))
        letters = list(scan(config, "dead_letters", len(bad)))
        assert {each.value(): dict(each.headers())["cause"].decode() for each in letters} == bad
        assert [int(dict(each.headers())["offset"]) for each in letters] == list(range(5, 5 + len(bad)))
        send(config, "labels", [{"label": "no id"}, {"id": 7, "label": "dns"}, {"id": 7, "label": "web"}])
        letters = list(scan(config, "dead_letters", len(bad) + 2))[len(bad) :]
        assert Counter(dict(each.headers())["cause"] for each in letters) == {
            b"bad-id": 1,
            b"conflicting-label": 1,
        }


def test_arrow_blocks_go_in_and_come_out(config):
    table, sink = pa.Table.from_pylist(blobs(3000)), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    config = configured(config, "randpg", prediction_format="arrow")
    with Worker(config) as worker:
        send(config, "records", [sink.getvalue().to_pybytes()])
        wait_until(lambda: worker.metric("driftmill_predictions_total") == 3000)
    predictions = [
        each for block in scan(config, "predictions") for each in decode_predictions(block.value())
    ]
    assert [each.id for each in predictions] == list(range(3000))
    assert accuracy(msgspec.to_builtins(predictions[100:])) > 0.95


def test_two_workers_divide_the_records_and_share_the_labels(config):
    config = configured(config, OperatorConfig(learner="randpg", label_budget=0.0), partitions=4)
    with Worker(config) as one, Worker(config) as other:
        one.wait_ready()
        # All labels land on one partition: one class's inside records, the others' on the side topic.
        taught = [each for each in blobs(600) if partition_of([each["id"]], 4)[0] == 0]
        late = [{"id": each["id"], "label": each.pop("label")} for each in taught if each["label"] != "web"]
        send(config, "records", taught)
        send(config, "labels", late)
        wait_until(
            lambda: sum(w.metric("driftmill_labels_learned_total") for w in (one, other)) == len(taught)
        )
        send(config, "records", blobs(3000, 600, labelled=False))
        predictions = read(config, "predictions", len(taught) + 3000)
        assert min(worker.metric("driftmill_predictions_total") for worker in (one, other)) > 1000
    assert accuracy([each for each in predictions if each["id"] >= 2000]) > 0.95
    assert audit(config, [*(each["id"] for each in taught), *range(600, 3600)]).faults() == {}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--learner", "oracle"], "there is no learner 'oracle'"),
        (["--label-budget", "2"], "label_budget"),
        (["--partitions", "x"], "--partitions"),
        (["missing.toml"], "cannot read missing.toml"),
        (["--learner", "randpg"], "cannot reach Kafka"),
    ],
)
def test_a_mistake_is_one_line(arguments, cause):
    result = driftmill("run", "--broker", f"127.0.0.1:{free_port()}", *arguments)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr
