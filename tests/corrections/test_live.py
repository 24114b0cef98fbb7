"""Corrections, rules and merges on Apache Kafka: two partitions, two operators and a kill -9."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from driftmill.cli.main import driftmill
from driftmill.errors import UserError
from tests.corrections.folds import Folds, mistaken, replacing, retracting, stream, with_labels
from tests.pipeline import Worker, configured, read, scan, send, wait_until

RECORDS, TRUTH = stream(5600, spread=3.5)
OPERATORS = ("auto", "randpg")
WRONG = range(2500, 3000)


def total(config, name, count):
    latest = {status["partition"]: status for status in read(config, "status") if status["operator"] == name}
    return sum(status["counts"].get(count, 0) for status in latest.values())


def await_count(config, count, wanted):
    wait_until(lambda: all(total(config, name, count) == wanted for name in OPERATORS), f"{wanted} {count}")


def predictions(config, records):
    said = read(config, "predictions", at_least=records * len(OPERATORS))
    assert len(said) == records * len(OPERATORS)
    return {name: {p["id"]: p["prediction"] for p in said if p["operator"] == name} for name in OPERATORS}


def test_mistakes_are_put_right_through_a_kill(config):
    config = configured(config, *OPERATORS, partitions=2, quiet_seconds=0.5)

    def command(*arguments):
        where = ["--broker", config.broker, "--name", config.name]
        return CliRunner().invoke(driftmill, [*arguments, *where], catch_exceptions=False).stdout

    # Half of the wrong labels come with their records, and half later.
    given = mistaken(TRUTH, WRONG)
    with Worker(config) as worker:
        send(config, "records", with_labels(RECORDS[:2750], given) + RECORDS[2750:3000])
        predictions(config, 3000)
        send(config, "labels", [{"id": i, "label": given[i]} for i in range(2750, 3000)])
        await_count(config, "labels_learned", 3000)
        send(config, "labels", replacing(TRUTH, WRONG[::2]))
        wait_until(lambda: total(config, "auto", "labels_corrected"))
        send(config, "labels", replacing(TRUTH, WRONG[1::2]))
        worker.kill()
    with Worker(config) as worker:
        await_count(config, "labels_corrected", 500)
        send(config, "records", RECORDS[3000:4000])
        for name, said in predictions(config, 4000).items():
            clean = (
                Folds(name).records(with_labels(RECORDS[:3000], TRUTH)).accuracy(RECORDS[3000:4000], TRUTH)
            )
            assert np.mean([said[i] == TRUTH[i] for i in range(3000, 4000)]) >= clean - 0.01
            assert total(config, name, "scored") == sum(said[i] is not None for i in range(3000))
            assert total(config, name, "correct") == sum(said[i] == TRUTH[i] for i in range(3000))

        send(config, "labels", retracting(["nobody"]))
        for letter in scan(config, "dead_letters", at_least=len(OPERATORS)):
            assert json.loads(letter.value()) == {"id": "nobody", "retract": True}
            assert dict(letter.headers())["cause"] == b"out-of-reach"

        backups = [record | {"e": 30, "dst_ip": "10.0.0.2"} for record in RECORDS[4000:4600]]
        send(config, "records", backups[:400])
        predictions(config, 4400)
        assert "400 of the last 4,400 records match" in command("rule", "preview", "dst_ip=10.0.0.0/24")
        assert "has a field dst" in command("rule", "preview", "dst=10.0.0.2")
        assert "400 matched, 200 labelled" in command(
            "rule", "add", "backup", "dst_ip=10.0.0.0/24", "--future"
        )
        with pytest.raises(UserError, match="exists"):
            command("rule", "add", "backup", "a=1")
        (listed,) = json.loads(command("rule", "list", "--json"))["rules"]
        assert (listed["rule"]["where"], listed["labels"]) == (
            [{"field": "dst_ip", "cidr": "10.0.0.0/24"}],
            200,
        )
        await_count(config, "rule_labels", 200)
        command("class", "rename", "backup", "rsync")
        command("class", "merge", "dns", "mail", "--into", "service")
        send(config, "records", backups[400:500] + RECORDS[5000:5100])
        for said in predictions(config, 4600).values():
            assert {said[i] for i in range(4400, 4500)} == {"rsync"}
            assert {said[i] for i in range(5000, 5100)} == {"web", "service"}

        command("rule", "withdraw", "backup")
        assert "no rule" in command("rule", "list")
        send(config, "records", backups[500:])
        for said in predictions(config, 4700).values():
            assert {said[i] for i in range(4500, 4600)} <= {"web", "service"}
