"""Restarts under a changed config, a lost log, a failing learner, and the `model` command."""

import csv
import json
from pathlib import Path

from confluent_kafka import OFFSET_END, TopicPartition

from driftmill.config import OperatorConfig
from driftmill.kafka.connection import connect
from driftmill.models import load_model
from tests.chaos.audit import audit
from tests.pipeline import Worker, blob_label, blobs, configured, driftmill, read, send, wait_until


def of(operator, predictions):
    return {each["id"]: each["prediction"] for each in predictions if each["operator"] == operator}


def is_mostly_right(predictions):
    return sum(label == blob_label(i) for i, label in predictions.items()) > 0.9 * len(predictions) > 0


def refusal(config, *arguments):
    worker = Worker(config, *arguments)
    assert worker.process.wait(120) == 2, worker.output
    assert "Traceback" not in worker.output
    return worker.output.splitlines()[-1]


def model(config, *arguments):
    return driftmill("model", *arguments, "--broker", config.broker, "--name", config.name)


def test_operators_come_and_go_and_no_model_is_dropped_silently(config, tmp_path):
    with Worker(configured(config, "randpg", "elm")):
        send(config, "records", blobs(300))
        read(config, "predictions", 600)
        assert "stop the workers" in model(config, "reset", "randpg").stderr

    narrow = OperatorConfig(learner="randpg", settings={"nodes": 20})
    assert "nodes = 200, not 20" in (line := refusal(configured(config, narrow)))
    assert "driftmill model reset randpg" in line

    listed = json.loads(model(config, "list", "--json").stdout)["models"]
    assert [(each["operator"], each["learner"]) for each in listed] == [("elm", "elm"), ("randpg", "randpg")]
    path = tmp_path / "flows.model"
    assert model(config, "export", "randpg", path).returncode == 0
    assert json.loads(model(config, "show", path, "--json").stdout)["classes"] == ["web", "dns", "mail"]
    assert "has a stored elm model" in model(config, "import", "elm", path).stderr
    assert "a new name" in model(config, "import", "copy", path).stdout
    assert model(config, "reset", "randpg").returncode == 0

    with Worker(configured(config, narrow, OperatorConfig(learner="randpg", name="copy"), "pg")):
        records = blobs(90, 300, labelled=False)
        send(config, "records", records)
        later = read(config, "predictions", 600 + 3 * 90)[600:]
    assert of("randpg", later) == of("pg", later) == dict.fromkeys(range(300, 390))
    assert list(of("copy", later).values()) == load_model(path).predict(records)
    assert is_mostly_right(of("copy", later))
    assert of("elm", later) == {}
    assert "had learned nothing" in model(config, "export", "pg", path).stderr


def test_a_run_starts_from_a_model_that_evaluate_saved(config, tmp_path):
    with (tmp_path / "history.csv").open("w") as file:
        writer = csv.DictWriter(file, blobs(1)[0])
        writer.writeheader()
        writer.writerows(blobs(250))
    path = tmp_path / "history.model"
    result = driftmill("evaluate", tmp_path / "history.csv", "--learner", "randpg", "--save-model", path)
    assert result.returncode == 0, result.stderr
    with Worker(configured(config, OperatorConfig(learner="randpg", start_from=str(path)))):
        send(config, "records", blobs(50, 1000, labelled=False))
        assert is_mostly_right(of("randpg", read(config, "predictions", 50)))


def test_a_learner_that_raises_stops_alone_and_skips_nothing(config):
    config = configured(config, "randpg", "elm")
    with Worker(config, program=[Path(__file__).with_name("moody_worker.py")]) as worker:
        for start in range(0, 1000, 100):
            send(config, "records", blobs(100, start))
        wait_until(lambda: len(of("randpg", read(config, "predictions"))) == 1000)
        status, text = worker.get("/readyz")
        assert (status, worker.get("/healthz")[0]) == (503, 200)
        assert "elm stopped at offset" in text
        assert "not today" in worker.output
        assert len(of("elm", read(config, "predictions"))) < 1000
    with Worker(config):
        read(config, "predictions", 2000)
    assert audit(config, range(1000)).faults() == {}


def test_a_log_cut_short_stops_the_worker_until_the_gap_is_accepted(config):
    config = configured(config, "randpg", snapshot_seconds=3600)
    with Worker(config):
        send(config, "records", blobs(200))
        read(config, "predictions", 200)
    with Worker(configured(config, "elm")):
        send(config, "records", blobs(100, 200))
        read(config, "predictions", 300)
    admin = connect(config)
    for done in admin.delete_records([TopicPartition(config.topic_names().log, 0, OFFSET_END)]).values():
        done.result()
    assert "--accept-gap" in refusal(config)
    with Worker(config, "--accept-gap"):
        send(config, "records", blobs(50, 300, labelled=False))
        assert is_mostly_right(of("randpg", read(config, "predictions", 350)[300:]))
