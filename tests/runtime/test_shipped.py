"""Records as shippers send them, through real workers."""

import json
import uuid
from itertools import cycle

import msgspec
import pytest

from driftmill.config import OperatorConfig
from driftmill.errors import UserError
from driftmill.models import load_model
from tests import release
from tests.messages import shipped
from tests.pipeline import Worker, configured, read, scan, send, wait_until

SMALL = OperatorConfig(learner="elm", settings={"nodes": 40})


def learned(config):
    return max((status["counts"]["labels_learned"] for status in read(config, "status")), default=0)


def said(config, count):
    return [
        (each["id"], each["prediction"], each["confidence"]) for each in read(config, "predictions", count)
    ]


def test_a_wrapped_stream_gets_the_predictions_of_the_bare_one(config):
    bare = configured(config, SMALL, quiet_seconds=60)
    wrapped = msgspec.structs.replace(bare, name=f"test-{uuid.uuid4().hex[:12]}")
    flows = shipped.connections(400, labelled=True)
    messages = [wrap(flow) for wrap, flow in zip(cycle(shipped.WRAPPERS.values()), flows)]
    dns = shipped.other_log(flows[0], trans_id=1)
    messages[250:250] = [dns, shipped.zeek_plugin(dns, "dns"), shipped.debezium(None, "d", flows[0]), b"null"]
    send(bare, "records", flows)
    send(wrapped, "records", messages)
    with Worker(bare), Worker(wrapped) as worker:
        expected = said(bare, len(flows))
        assert said(wrapped, len(flows)) == expected
        assert [prediction for _, prediction, _ in expected[-50:]] == [flow["label"] for flow in flows[-50:]]

        send(wrapped, "records", [shipped.PMACCT | {"id": "tagged"}])
        assert said(wrapped, len(flows) + 1)[-1][0] == "tagged"
        send(wrapped, "labels", [shipped.connect(shipped.debezium({"id": "tagged", "label": "dns"}))])
        wait_until(
            lambda: worker.metric('driftmill_joiner_labels_total{outcome="joined"'), "the label to join"
        )
        series = 'driftmill_intake_passed_over_by_kind_total{kind="%s"'
        assert [worker.metric(series % kind) for kind in ("zeek-dns", "debezium-delete", "tombstone")] == [
            2,
            1,
            1,
        ]
        assert worker.metric("driftmill_intake_passed_over_total") == 4
        assert "Records are read as pmacct." in worker.output
    assert not list(scan(wrapped, "dead_letters"))


def test_a_message_is_read_by_what_its_topic_holds_wherever_the_worker_began(config):
    config, flows = configured(config, SMALL), shipped.connections(40)
    others = [shipped.other_log(flow, trans_id=1) for flow in flows[:10]]
    others += [shipped.other_log(flow, uri="/") for flow in flows[10:20]]
    send(config, "records", others)
    with Worker(config) as worker:
        assert [row_id for row_id, _, _ in said(config, 20)] == [flow["uid"] for flow in flows[:20]]
        send(config, "records", [shipped.debezium(flows[20])])
        send(config, "labels", [shipped.debezium({"id": flows[20]["uid"], "label": "dns"})])
        wait_until(lambda: learned(config) == 1, "the label to be learned")
    assert 'fields.format = "zeek-all"' in worker.output

    send(config, "records", [*others, b"null"])
    send(config, "labels", [b"null"])
    with Worker(config) as worker:
        wait_until(lambda: 'set `fields.format` to "zeek-' in worker.output, "the advice")
        series = 'driftmill_intake_passed_over_by_kind_total{kind="tombstone"'
        wait_until(lambda: worker.metric(series) == 2, "both tombstones")
    assert len(said(config, 21)) == 21
    assert not list(scan(config, "dead_letters"))


@pytest.mark.long
def test_a_pipeline_and_a_model_that_the_release_trained_on_envelopes(config, tmp_path):
    config = configured(config, SMALL)
    # The release found a label only outside the envelope.
    flows = shipped.connections(1200, labelled=True)
    messages = [
        {"conn": {k: v for k, v in flow.items() if k != "label"}, "label": flow["label"]} for flow in flows
    ]
    with release.worker(config):
        send(config, "records", messages[:300])
        wait_until(lambda: learned(config) == 300, "the release to learn")
    address = "--broker", config.broker, "--name", config.name
    exported = release.command("model", "export", "elm", tmp_path / "old.model", *address)
    assert exported.returncode == 0, exported.stderr

    send(config, "records", messages[300:])
    with Worker(config) as worker:
        predictions = said(config, len(flows))
    assert [row_id for row_id, _, _ in predictions] == [
        *(f"{config.name}.records:0:{offset}" for offset in range(300)),
        *(flow["uid"] for flow in flows[300:]),
    ]
    assert [prediction for _, prediction, _ in predictions[-100:]] == [flow["label"] for flow in flows[-100:]]
    assert "elm seems to have learned an envelope's fields" in worker.output
    assert "Kafka plugin. If driftmill 0.1.0 began this pipeline, the reading has changed" in worker.output

    model, unseen = load_model(tmp_path / "old.model"), flows[-20:]
    with pytest.warns(UserWarning, match="read as they were then"):
        answers = model.predict([json.loads(shipped.zeek_plugin(flow | {"label": None})) for flow in unseen])
    assert answers == [flow["label"] for flow in unseen]
    with pytest.raises(UserError, match="none of the model's fields"):
        model.predict(unseen)
