import csv
import gzip
import io
import json
import os
import re
import signal
import subprocess
import sys
import urllib.request
from itertools import takewhile

import psutil
import pytest
from rich.console import Console

from driftmill.events import Prediction
from driftmill.kafka.connection import connect
from driftmill_consumers.board import Board
from driftmill_consumers.demo import LEARNERS
from driftmill_consumers.demo.marking import LAST_LABEL, MAJORITY, Marks
from driftmill_consumers.demo.stream import SAMPLE, SWAPPED, file_stream, sample_stream
from driftmill_consumers.demo.view import Scene
from tests.consumers.samples import drift, history
from tests.pipeline import blobs, driftmill, wait_until

COLD_START = 280
"""Seconds. The demo may have to compile three learners."""


@pytest.fixture
def scratch(tmp_path):
    """An environment whose temporary directory the demo must leave empty."""
    (path := tmp_path / "scratch").mkdir()
    yield os.environ | {"TMPDIR": str(path)}
    assert not list(path.iterdir())


def ask(console, route):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{console}api/{route}", timeout=60) as response:
        return json.load(response)


def test_it_plays_the_sample_on_a_kafka_of_its_own_and_keeps_it_running(broker, scratch):
    command = [sys.executable, "-m", "driftmill", "demo", "--rows=1200", "--keep", "--json"]
    with subprocess.Popen(
        command, env=scratch, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as demo:
        try:
            said = "".join(takewhile(lambda line: "Ctrl-C" not in line, demo.stderr))
            addresses = re.findall(r"is at (http\S+)", said)
            assert len(addresses) == 3, said
            wait_until(lambda: ask(addresses[0], "overview")["operators"][0]["counts"]["predictions"] > 1200)
            assert ask(addresses[2], "alerts")["open"]
        finally:
            demo.send_signal(signal.SIGINT)
        result = json.loads(demo.communicate(timeout=60)[0])
    assert demo.returncode == 0
    assert (result["broker"], result["records"], result["staged_change"]) == ("kafka", 1200, None)
    assert tuple(result["operators"]) == LEARNERS
    for operator in result["operators"].values():
        assert operator["predictions"] == 1200
        assert 100 < operator["labels_used"] <= 700
        assert 0.2 < operator["accuracy"] < 1
    assert "10.0.0.13" in [alert["entity"] for alert in result["alerts"]]
    assert "jitter of the gaps" in said


@pytest.mark.long
def test_without_java_it_says_so_and_plays_a_users_file_in_memory(scratch, tmp_path):
    data = tmp_path / "-my flows.jsonl"
    data.write_text("".join(f"{json.dumps(record)}\n" for record in blobs(1000)))
    scratch |= {"PATH": "", "JAVA_HOME": "", "DRIFTMILL_KAFKA_PASSWORD": "for another cluster"}
    done = driftmill("demo", f"--data={data.name}", "--json", env=scratch, cwd=tmp_path, timeout=COLD_START)
    assert done.returncode == 0, done.stderr
    assert len([line for line in done.stderr.splitlines() if "in-memory" in line and "Java" in line]) == 1
    assert "staged" not in done.stderr.lower()
    result = json.loads(done.stdout)
    assert (result["broker"], result["records"]) == ("memory", 1000)
    assert [operator["predictions"] for operator in result["operators"].values()] == [1000] * len(LEARNERS)
    assert result["operators"]["auto"]["accuracy"] > 0.5


def test_stopped_midway_it_leaves_no_process_file_or_topic(config, scratch):
    def demo_topics():
        return {topic for topic in admin.list_topics(timeout=30).topics if topic.startswith("driftmill-demo")}

    admin = connect(config)
    before = demo_topics()
    command = [sys.executable, "-m", "driftmill", "demo", "--broker", config.broker]
    with subprocess.Popen(command, env=scratch, stdout=subprocess.PIPE, text=True) as demo:
        try:
            said = "".join(takewhile(lambda line: not line.startswith("Playing"), demo.stdout))
            family = psutil.Process(demo.pid).children
            wait_until(lambda: len(family(recursive=True)) >= 6, "the replay")
            children, topics = family(recursive=True), demo_topics() - before
        finally:
            demo.send_signal(signal.SIGTERM)
        assert demo.wait(60) == 0
    assert "Staged for this demo" in said
    assert not [child for child in children if child.is_running()]
    assert topics
    wait_until(lambda: not topics & demo_topics(), "the topics to go", 10)


@pytest.mark.parametrize(("text", "cause"), [(None, "no file"), ('{"a": 1.5}\n{"a": 2.5}\n', "no labels")])
def test_unusable_data_is_refused_before_anything_starts(scratch, tmp_path, text, cause):
    if text:
        (tmp_path / "data.jsonl").write_text(text)
    done = driftmill("demo", "--data", tmp_path / "data.jsonl", "--json", env=scratch)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert cause in done.stderr


def test_the_staged_change_swaps_two_labels_in_the_second_half_only(tmp_path):
    assert len(SAMPLE.read_bytes()) < 1_000_000
    real = [
        row["label"] for row in csv.DictReader(io.StringIO(gzip.decompress(SAMPLE.read_bytes()).decode()))
    ]
    stream = sample_stream(tmp_path, 8000)
    assert stream.labels[:4000] == real[:4000]
    changes = {pair for pair in zip(stream.labels[4000:], real[4000:8000], strict=True) if pair[0] != pair[1]}
    assert changes == {SWAPPED, SWAPPED[::-1]}


def test_marks_follow_the_files_labels_even_where_ids_repeat(tmp_path):
    labels = ["a"] * 100 + ["a", "b", "b", "b"]
    (tmp_path / "data.csv").write_text("id,x,label\n" + "".join(f"same,1.5,{label}\n" for label in labels))
    marks = Marks(file_stream(str(tmp_path / "data.csv"), 1000), ["auto"])
    for answer in "aab":
        marks.add_answer("same", answer)
    for guess in [None] * 100 + ["a", "b", None, "a"]:
        marks.add_prediction(Prediction("same", "auto", guess, 1.0))
    assert [marks.accuracy(name) for name in ("auto", MAJORITY, LAST_LABEL)] == [0.5, 0.25, 0.75]
    assert marks.unguessed == 1


@pytest.mark.parametrize("recovers", [True, False])
def test_the_story_tells_only_what_happened(tmp_path, recovers):
    stream, board = sample_stream(tmp_path, 8000), Board()
    marks = Marks(stream, ["first"])
    for row, label in enumerate(stream.labels):
        is_wrong = 4000 <= row < (5000 if recovers else 8000)
        marks.add_prediction(Prediction(row, "first", "wrong" if is_wrong else label, 1.0))
        if row % 10 == 0:
            marks.add_answer(row, label)
    for event in history()[-1], drift(row=4300):
        board.add(event)
    console = Console(file=io.StringIO(), width=80, height=24)
    scene = Scene(marks, "in memory", 0.1)
    scene.update(board)
    console.print(scene.view(*console.size))
    lines = console.file.getvalue().splitlines()
    story = [
        "◆ record 4,000: staged change: spruce-fir and lodgepole pine swap labels",
        "▲ record 4,300: first reports concept drift (bytes, port)",
    ] + ["● record 5,600: first fell from 100% to 0%, and is at 100% after 160 labels"] * recovers
    assert lines[-len(story) :] == story
    assert len(lines) < 24
