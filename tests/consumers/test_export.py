import csv
import json
import signal
import subprocess
import sys

import pyarrow.parquet
import pytest
from confluent_kafka import Producer, TopicPartition
from msgspec.structs import replace

from driftmill.errors import UserError
from driftmill.events import Prediction
from driftmill.kafka.connection import connect, producer_settings
from driftmill.kafka.topics import ensure_topics
from driftmill.wire.predictions import encode_arrow, encode_json
from driftmill_consumers.export import export
from driftmill_consumers.export.folder import STATE_FILE, Folder, Source
from driftmill_consumers.stopping import Stop
from tests.consumers.samples import drift
from tests.consumers.terminal import address
from tests.pipeline import driftmill, send, wait_until

# The export, in small parts, killed just before or just after its Nth rename.
CRASHING = """
import os, signal, sys
import driftmill_consumers.export as export
from driftmill.cli.main import main
export.PART_ROWS, fatal, steps, rename = 1, int(sys.argv.pop(1)), iter(range(1000)), os.replace
def step():
    if next(steps) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)
os.replace = lambda *names: (step(), rename(*names), step())
main()
"""


def predict(config, ids):
    send(config, "predictions", [Prediction(row_id, "auto", "web", 0.5) for row_id in ids])
    send(config, "drift", [drift(row=ids[0])])


def run(config, path, file_format=None):
    return export(config, path, file_format, follow=False, stop=Stop())


def exported(path, kind="predictions"):
    rows = []
    for part in sorted((path / kind).glob("part-*")):
        if part.suffix == ".parquet":
            rows += pyarrow.parquet.read_table(part).to_pylist()
            continue
        with part.open(encoding="utf-8", newline="") as file:
            rows += csv.DictReader(file) if part.suffix == ".csv" else map(json.loads, file)
    return rows


@pytest.mark.parametrize(
    ("file_format", "labels", "features"),
    [
        ("jsonl", ["=1+1", -1, None, 'a,"é"\n', True], ["bytes", "port"]),
        ("parquet", ["=1+1", "-1", None, 'a,"é"\n', "true"], ["bytes", "port"]),
        ("csv", ["'=1+1", "-1", "", 'a,"é"\n', "true"], '["bytes","port"]'),
    ],
)
def test_each_format_holds_both_forms_of_prediction(config, tmp_path, file_format, labels, features):
    block = encode_arrow("auto", [4], [True], [1.0])
    messages = encode_json("auto", [0, 1, 2, 3], ["=1+1", -1, None, 'a,"é"\n'], [0.25] * 4)
    send(config, "predictions", [*messages, b"{broken", block[:200], block])
    send(config, "drift", [drift()])
    assert run(config, tmp_path, file_format) == {"predictions": 5, "drift": 1, "unreadable": 2}
    assert [row["prediction"] for row in exported(tmp_path)] == labels
    assert float(exported(tmp_path)[0]["confidence"]) == 0.25
    assert [row["features"] for row in exported(tmp_path, "drift")] == [features]


def test_it_resumes_across_partitions_and_leaves_out_aborted_predictions(config, tmp_path):
    ensure_topics(replace(config, partitions=3), ["predictions", "drift"])
    producer = Producer(producer_settings(config) | {"transactional.id": config.name})
    producer.init_transactions()

    def transact(ids, end):
        producer.begin_transaction()
        for row_id, message in zip(ids, encode_json("auto", ids, ids, ids), strict=True):
            producer.produce(config.topic_names().predictions, message, partition=row_id % 3)
        producer.flush()
        end()

    def reaches(count):
        run(config, tmp_path)
        return len(exported(tmp_path)) >= count

    transact([0, 1, 2], producer.commit_transaction)
    transact([90, 91], producer.abort_transaction)
    wait_until(lambda: reaches(3))
    transact([3, 4], producer.commit_transaction)
    wait_until(lambda: reaches(5))
    assert not run(config, tmp_path)
    assert sorted(int(row["id"]) for row in exported(tmp_path)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("step", range(4))
def test_kill_9_at_any_step_leaves_no_gap_and_no_repeat(config, tmp_path, step):
    predict(config, range(20))
    run(config, tmp_path)
    predict(config, range(20, 40))
    command = [sys.executable, "-c", CRASHING, str(step), "export", tmp_path, *address(config)]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    published = {part: part.read_bytes() for part in tmp_path.glob("*/part-*")}
    predict(config, range(40, 60))
    run(config, tmp_path)
    assert [int(row["id"]) for row in exported(tmp_path)] == list(range(60))
    assert [row["row"] for row in exported(tmp_path, "drift")] == [0, 20, 40]
    assert all(part.read_bytes() == content for part, content in published.items())
    assert not list(tmp_path.rglob(".*"))


def test_following_ends_cleanly_and_keeps_others_out(config, tmp_path):
    predict(config, range(10))
    command = [sys.executable, "-m", "driftmill", "export", tmp_path, *address(config), "--follow", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as following:
        try:
            wait_until((tmp_path / "drift").exists)
            second = driftmill("export", tmp_path, *address(config))
        finally:
            following.terminate()
        added = json.load(following.stdout)
    assert following.returncode == 0
    assert (second.returncode, "another export" in second.stderr) == (2, True)
    assert added["predictions"] == len(exported(tmp_path))
    assert run(config, tmp_path)["predictions"] == 10 - added["predictions"]


def test_a_gap_is_refused(config, tmp_path):
    predict(config, range(5))
    run(config, tmp_path)
    predict(config, range(5, 10))
    admin, cut = connect(config), TopicPartition(config.topic_names().predictions, 0, 8)
    for deletion in admin.delete_records([cut]).values():
        deletion.result()
    with pytest.raises(UserError, match=r"offset 5 .* holds 8 to 10"):
        run(config, tmp_path)


def test_a_directory_takes_only_the_export_that_it_began(tmp_path):
    def reopen(file_format=None, topic_id="one"):
        return Folder(tmp_path, file_format, {"predictions": Source("p", topic_id)})

    with reopen("csv") as folder:
        folder.commit({"predictions": [(0, 1, "auto", "web", 0.5)]}, {"predictions": {0: 1}})
    with pytest.raises(UserError, match="holds csv"):
        reopen("parquet")
    with pytest.raises(UserError, match="deleted since"):
        reopen(topic_id="two")
    state = tmp_path / STATE_FILE
    state.write_text(state.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(UserError, match="newer version"):
        reopen()
    state.unlink()
    with pytest.raises(UserError, match="holds parts"):
        reopen()
