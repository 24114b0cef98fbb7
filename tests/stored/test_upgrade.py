"""A pipeline that release 0.1.0 was running is carried on by today's code."""

import signal
import time
from collections import Counter, defaultdict

import pytest

from driftmill.config import OperatorConfig
from driftmill.models import load_model
from driftmill.runtime.stored_models import newest_snapshots
from tests import release
from tests.pipeline import Worker, blob_label, blobs, configured, read, send, wait_until

TAUGHT, SCANS, BURST, EARLY, LATER = range(600), range(600, 800), range(800, 2000), 2000, range(2001, 2301)
SMALL = {"learner": "elm", "settings": {"nodes": 40}}
OPERATORS = OperatorConfig(name="first", label_budget=0.2, **SMALL), OperatorConfig(name="second", **SMALL)


def unlabelled(ids):
    return blobs(len(ids), ids[0], labelled=False)


def scans(ids):
    """A class whose labels only today's code will see."""
    return [record | {"a": record["c"] - 6, "b": -6} for record in unlabelled(ids)]


def totals(config):
    """Each operator's counts, summed over the partitions."""
    summed = defaultdict(Counter)
    for status in {(each["operator"], each["partition"]): each for each in read(config, "status")}.values():
        summed[status["operator"]].update(status["counts"])
    return summed


def wait_for(config, **least):
    def is_reached():
        counts = totals(config)
        return all(counts[name][key] >= least[key] for name in ("first", "second") for key in least)

    wait_until(is_reached, least)


def snapshots(config):
    return [saved for name, _, saved in newest_snapshots(config) if name in ("first", "second")]


def share_right(predictions, operator, ids, label=blob_label):
    said = {each["id"]: each["prediction"] for each in predictions if each["operator"] == operator}
    return sum(said[i] == label(i) for i in ids) / len(ids)


def run_the_release(config, folder, ending):
    """Leaves trained models, requests without answers, rows without labels, and a label without its row."""
    with release.trapped_worker(config, folder) as worker:
        send(config, "records", blobs(len(TAUGHT)))
        wait_for(config, labels_learned=len(TAUGHT))
        taught = time.time()
        send(config, "labels", [{"id": EARLY, "label": blob_label(EARLY)}])
        send(config, "records", scans(SCANS))
        wait_for(config, predictions=SCANS.stop)
        assert read(config, "label_requests", 1)[0]["id"] in SCANS
        wait_until(lambda: min(each.description.time for each in snapshots(config)) > taught, "snapshots")
        assert {saved.version for saved in snapshots(config)} == {1}
        address = "--broker", config.broker, "--name", config.name
        exported = release.command("model", "export", "first", folder / "first.model", *address)
        assert exported.returncode == 0, exported.stderr
        if ending == "kill":
            # It dies with predictions in an open transaction, which its successor must abort.
            (folder / "trap").write_text("operator SIGKILL")
            (folder / "trap").rename(folder / str(worker.process.pid))
        send(config, "records", unlabelled(BURST))
        if ending == "kill":
            assert worker.process.wait(120) == -signal.SIGKILL


@pytest.mark.parametrize("ending", [pytest.param("stop", marks=pytest.mark.long), "kill"])
def test_no_prediction_is_lost_or_repeated_and_nothing_learned_is_forgotten(config, tmp_path, ending):
    config = configured(config, *OPERATORS, partitions=2, quiet_seconds=0.2, snapshot_seconds=1.0)
    run_the_release(config, tmp_path, ending)
    model_file = tmp_path / "first.model"
    added = OperatorConfig(name="added", start_from=str(model_file), **SMALL)

    with Worker(configured(config, *OPERATORS, added)):
        send(config, "records", unlabelled([EARLY]) + unlabelled(LATER))
        wait_for(config, predictions=LATER.stop, labels_learned=len(TAUGHT) + 1)
        send(config, "labels", [{"id": i, "label": "scan"} for i in SCANS])
        wait_for(config, labels_learned=len(TAUGHT) + 1 + len(SCANS))
        last = range(LATER.stop, LATER.stop + 50)
        send(config, "records", scans(last))
        wait_for(config, predictions=last.stop)

    predictions, counts = read(config, "predictions"), totals(config)
    for operator in "first", "second":
        sent = Counter(each["id"] for each in predictions if each["operator"] == operator)
        assert sent == Counter(range(last.stop))
        assert counts[operator]["predictions"] == last.stop
        assert counts[operator]["labels_learned"] == len(TAUGHT) + 1 + len(SCANS)
        # No label of these classes has come since the upgrade, bar one.
        assert share_right(predictions, operator, [*BURST, *LATER]) > 0.97
        assert share_right(predictions, operator, last, lambda _: "scan") > 0.9
    assert share_right(predictions, "added", LATER) > 0.97
    assert load_model(model_file).predict(unlabelled(LATER[:6])) == list(map(blob_label, LATER[:6]))

    asked = Counter(each["id"] for each in read(config, "label_requests"))
    assert set(asked.values()) == {1}
    assert counts["first"]["labels_answered"] == len(asked.keys() & {*SCANS, EARLY}) > 0
    assert read(config, "dead_letters") == []
    assert not any(saved.is_outdated for saved in snapshots(config))
