"""Decisions, promotions and rollbacks on Apache Kafka."""

import json
from collections import Counter
from contextlib import closing

import pytest
from click.testing import CliRunner
from confluent_kafka.admin import AdminClient

from driftmill.cli.model import model as model_command
from driftmill.commands import Promote, Rollback, Save
from driftmill.config import OperatorConfig
from driftmill.errors import UserError
from driftmill.kafka.control import read_receipts, send_command
from driftmill.kafka.model_store import ModelStore
from driftmill.models import load_model
from tests.pipeline import (
    PATIENCE,
    Worker,
    blob_label,
    blobs,
    configured,
    driftmill,
    read,
    scan,
    send,
    wait_until,
)

GOOD = OperatorConfig(name="good", learner="randpg")
WEAK = OperatorConfig(name="weak", learner="elm", settings={"nodes": 1})


def obeyed(config, command):
    receipt = send_command(config, command, PATIENCE)
    assert receipt.is_complete
    assert not receipt.refusals
    return receipt


def model(config, *arguments):
    arguments = *map(str, arguments), "--broker", config.broker, "--name", config.name
    return CliRunner().invoke(model_command, arguments, catch_exceptions=False).output


class Stream:
    """Sends records, and notes who should decide each."""

    def __init__(self, config):
        self.config, self.deciders = config, []

    def send(self, count, decider, poisoned=False, labelled=True):
        records = blobs(count, len(self.deciders), labelled)
        send(
            self.config,
            "records",
            [r | {"label": blob_label(r["id"] + 1)} if poisoned else r for r in records],
        )
        self.deciders += [decider] * count

    def decided(self):
        return sorted(read(self.config, "decisions", len(self.deciders)), key=lambda each: each["id"])

    def accuracy(self, decider):
        self.send(300, decider, labelled=False)
        return sum(each["prediction"] == blob_label(each["id"]) for each in self.decided()[-300:]) / 300


def test_each_record_has_one_decision_through_promotions_a_rollback_and_a_kill(config):
    config = configured(config, GOOD, WEAK, partitions=2, champion="weak", snapshot_seconds=3600)
    stream = Stream(config)
    with Worker(config) as worker, closing(ModelStore(config)) as store:
        stream.send(1500, "weak")
        stream.decided()
        assert "good took over from weak" in model(config, "promote", "good", "--who", "ana")
        obeyed(config, Save())
        clean = store.versions("good")[-1].version
        assert stream.accuracy("good") > 0.95
        stream.send(6000, "good", poisoned=True)
        assert stream.accuracy("good") < 0.1
        assert "Done" in model(config, "rollback", "good", "--to", clean, "--why", "poison")
        assert stream.accuracy("good") > 0.95
        assert worker.metric('driftmill_champion{operator="good"') == 2
        assert worker.metric('driftmill_decisions_total{operator="weak"') == 1500
        # The version that was rolled back to leaves the history before the crash.
        while clean in [each.version for each in store.versions("good")]:
            obeyed(config, Save())
        obeyed(config, Promote(operator="weak"))
        stream.send(500, "weak", labelled=False)
        stream.decided()
        obeyed(config, Promote(operator="good"))
        stream.send(500, "good", labelled=False)
        stream.decided()
        stream.send(5000, "good", labelled=False)
        worker.kill()
    with Worker(config):
        assert stream.accuracy("good") > 0.95
        assert send_command(config, Rollback(operator="good", to=clean), PATIENCE).refusals
    decisions = stream.decided()
    assert [(each["id"], each["operator"]) for each in decisions] == list(enumerate(stream.deciders))
    predictions = {(each["id"], each["operator"]): each for each in read(config, "predictions")}
    assert all(each == predictions[each["id"], each["operator"]] for each in decisions)
    history = json.loads(model(config, "history", "good", "--json"))
    assert [(each["command"], each["done"]) for each in history["commands"]] == [
        ("promote", True),
        ("rollback", True),
        ("promote", True),
        ("rollback", False),
    ]
    assert (history["commands"][0]["who"], history["commands"][1]["why"]) == ("ana", "poison")
    assert history["versions"][0]["version"] > clean
    watched = json.loads(
        driftmill("watch", "--json", "--broker", config.broker, "--name", config.name).stdout
    )
    assert watched["champion"] == "good"
    assert watched["operators"]["weak"]["against_champion"] is None


def test_a_failed_champion_has_a_stand_in_and_a_better_challenger_is_promoted(config):
    config = configured(config, WEAK, GOOD, partitions=2, champion="weak", auto_promote=True)
    stream = Stream(config)
    with Worker(config, program=("-m", "tests.runtime.moody_worker")):
        stream.send(1000, None)
        last = stream.decided()[-1]
        assert (last["operator"], last["stands_in_for"]) == ("good", "weak")
        assert obeyed(config, Save()).stopped == ["weak"]
    with Worker(config):
        stream.send(4000, None)
        promoted = wait_until(
            lambda: [r for r in read_receipts(config) if r.command["who"] == "automatic" and r.is_complete]
        )
        assert [(each.command["operator"], each.refusals) for each in promoted] == [("good", [])]
        assert stream.accuracy("good") > 0.95
    decisions = stream.decided()
    assert [each["id"] for each in decisions] == list(range(len(stream.deciders)))
    assert all(each["operator"] == "good" and "stands_in_for" not in each for each in decisions[-300:])


def test_a_plain_pipeline_has_versions_and_gets_no_topic_until_a_command(config, tmp_path):
    config = configured(config, GOOD)
    admin, topics = AdminClient({"bootstrap.servers": config.broker}), config.topic_names()
    with Worker(config), closing(ModelStore(config)) as store:
        send(config, "records", blobs(500))
        assert wait_until(lambda: store.versions("good"))[0].who == "schedule"
        assert (
            not {topics.control, topics.outcomes, topics.decisions}
            & admin.list_topics(timeout=30).topics.keys()
        )
        with pytest.raises(UserError, match="--champion"):
            model(config, "promote", "good")
        send(
            config, "control", [b"{", {"command": "save", "id": "twice"}, {"command": "save", "id": "twice"}]
        )
        obeyed(config, Save())
        assert Counter(each.who for each in store.versions("good"))["unknown"] == 1
        causes = [dict(each.headers())["cause"] for each in scan(config, "dead_letters")]
        assert causes == [b"bad-command"] * 2
    assert topics.decisions not in admin.list_topics(timeout=30).topics
    model(config, "export", "good", tmp_path / "good.model")
    with closing(ModelStore(config)) as store:
        newest, records = store.newest("good"), blobs(50, 9000, labelled=False)
        assert newest.model.predict_proba(records) == load_model(tmp_path / "good.model").predict_proba(
            records
        )
        assert store.newest("good") is newest
        model(config, "reset", "good")
        assert not store.versions("good")
