"""`evaluate` and `inspect` as a user calls them."""

import csv
import gzip
import json
import signal
import subprocess
import sys
import time

import click
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn import metrics

from driftmill.errors import UserError
from driftmill.models import load_model
from driftmill.tasks import clustering
from driftmill.tasks.base import Predictions
from driftmill_producers.commands.evaluate import evaluate
from driftmill_producers.commands.inspect import inspect
from driftmill_producers.evaluation.stopwatch import Stopwatch
from tests import shared_data
from tests.files.helpers import INPUTS, write

ROWS = 650
NAMES = np.array(["-1", "=cmd()", "\x1b[31m"])


def blobs(rows=ROWS, swap_at=None):
    random = np.random.default_rng(0)
    classes = random.integers(3, size=rows)
    x = random.normal(size=(rows, 2)) + 3 * np.eye(3)[classes, :2]
    labels = NAMES[classes if swap_at is None else (classes + (np.arange(rows) >= swap_at)) % 3]
    return "id,a,b,class\n" + "".join(f"7,{a},{b},{label}\n" for (a, b), label in zip(x, labels, strict=True))


@pytest.fixture
def data(tmp_path):
    return write(tmp_path, blobs(), "blobs.csv")


def call(command, *arguments):
    return CliRunner().invoke(
        command, list(map(str, arguments)), catch_exceptions=False, standalone_mode=False
    )


def scores(path, *arguments):
    learner = () if "--learner" in arguments else ("--learner", "randpg")
    return json.loads(call(evaluate, path, *learner, *arguments, "--json").stdout)


def column(path, name):
    with path.open(newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


@pytest.mark.parametrize("delay", [0, 130])
def test_the_scores_are_scikit_learn_s_on_the_predictions_written(data, tmp_path, delay):
    out = tmp_path / "out.csv"
    result = scores(data, "--predictions", out, "--label-delay", delay)
    assert out.read_text().startswith("row,prediction\n0,\n")
    assert column(out, "row") == list(map(str, range(ROWS)))
    assert set(column(out, "prediction")) == {"", "-1", "'=cmd()", "\x1b[31m"}
    assert column(out, "prediction")[100 : 100 + delay] == [""] * delay
    truth, guesses = (
        column(data, "class")[100:],
        [cell.lstrip("'") for cell in column(out, "prediction")[100:]],
    )
    recall = metrics.recall_score(truth, guesses, labels=NAMES, average=None)
    assert (result["rows"], result["scored"]) == (ROWS, ROWS - 100)
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(truth, guesses))
    assert result["balanced_accuracy"] == pytest.approx(recall.mean())
    assert result["g_mean"] == pytest.approx(recall.prod() ** (1 / 3))
    assert result["kappa"] == pytest.approx(metrics.cohen_kappa_score(truth, guesses))


def test_the_baselines_change_between_chunks(tmp_path):
    path = write(
        tmp_path, "a,class\n" + "".join(f"{n},{c}\n" for n, c in enumerate("xxxy" + "yyyx" + "xxxx"))
    )
    result = scores(path, "--chunk", 4)
    assert (result["majority_accuracy"], result["last_label_accuracy"]) == (5 / 8, 7 / 8)


def test_labels_used_follow_the_budget(data):
    assert scores(data)["labels_used"] == ROWS
    assert 0 < scores(data, "--label-budget", 0.1, "--label-policy", "random")["labels_used"] <= 65 + 100
    nothing = scores(data, "--label-budget", 0)
    assert (nothing["labels_used"], nothing["accuracy"]) == (0, 0)


def test_a_drift_is_reported_soon_after_its_row(tmp_path):
    drifts = scores(write(tmp_path, blobs(3000, swap_at=2000)))["drifts"]
    assert drifts
    assert 2000 <= drifts[0] <= 2500


def test_several_learners_score_as_each_does_alone(data, tmp_path):
    out, page = tmp_path / "out.csv", tmp_path / "report.html"
    both = scores(data, "--learner", "randpg", "--learner", "dvfa", "--predictions", out, "--report", page)
    assert both["operators"]["randpg"]["accuracy"] == scores(data)["accuracy"]
    clustered = both["operators"]["dvfa"]
    assert clustered["clusters"] > 0
    assert clustered["ari"] == pytest.approx(
        metrics.adjusted_rand_score(column(data, "class")[100:], column(out, "dvfa")[100:])
    )
    assert "blobs.csv" in page.read_text()


def test_a_clusterer_needs_no_label(data):
    result = scores(data, "--learner", "dvfa", "--label", "none", "--ignore", "class")
    assert (result["ari"], result["labels_used"], result["clusters"] > 0) == (None, 0, True)


def test_forgetting_old_clusters_leaves_the_index_exact(monkeypatch):
    monkeypatch.setattr(clustering, "_LIVE_CLUSTERS", 2)
    truth, clusters = np.random.default_rng(0).integers(3, size=100), np.arange(100) // 10
    kept = clustering.Clustering().offline_scorer()
    for start in range(0, 100, 5):
        kept.add(truth[start : start + 5], Predictions(clusters[start : start + 5].tolist()), is_scored=True)
    assert kept._index() == pytest.approx(metrics.adjusted_rand_score(truth, clusters))


def test_the_stopwatch_leaves_out_reading(monkeypatch):
    now = [0]
    monkeypatch.setattr(time, "process_time", lambda: now[0])

    def reading():
        for item in range(2):
            now[0] += 100
            yield item

    watch = Stopwatch()
    with watch.running():
        for _ in watch.untimed(reading()):
            now[0] += 1
    assert watch.seconds == 2


def test_a_saved_model_has_learned_the_last_open_chunk(data, tmp_path):
    scores(data, "--limit", 60, "--save-model", tmp_path / "model")
    assert load_model(tmp_path / "model").predict([{"a": 3, "b": 0}, {"a": 0, "b": 3}]) == ["-1", "=cmd()"]


def test_a_setting_reaches_the_learner(data, tmp_path):
    for seed in (1, 2):
        scores(data, "--set", f"random_state={seed}", "--save-model", tmp_path / "model")
        assert load_model(tmp_path / "model")._predictor.learner.random_state == seed


def test_what_is_shown_to_a_person_cannot_drive_the_terminal(data):
    for shown in (call(evaluate, data, "--learner", "randpg").stdout, call(inspect, data).stdout):
        assert "\\x1b[31m" in shown
        assert "class (by its name)" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--learner", "forest"], "no learner 'forest'"),
        (["--set", "depth=3"], "no setting 'depth'"),
        (["--set", "depth"], "KEY=VALUE"),
        (["--label-budget", "nan"], "from 0 to 1"),
        (["--label-budget", "0.1", "--label-policy", "whim"], "whim"),
        (["--label-policy", "random"], "needs --label-budget"),
        (["--label", "none"], "name one with --label"),
        (["--ignore", "c"], "no column 'c'"),
        (["--ignore", "a", "--ignore", "b"], "is a feature"),
        (["--predictions", "blobs.csv"], "the file being read"),
        (["--report", "absent/page.html"], "cannot write"),
        (["--separator", ";;"], "one ASCII character"),
        (["--encoding", "morse"], "no text encoding"),
    ],
    ids=str,
)
def test_a_mistake_is_named(data, monkeypatch, arguments, message):
    monkeypatch.chdir(data.parent)
    with pytest.raises((UserError, click.ClickException), match=message):
        scores(data, *arguments)


def test_rejected_rows_are_reported_beside_the_json():
    done = call(evaluate, INPUTS / "ragged.jsonl", "--learner", "randpg", "--chunk", 2, "--json")
    assert json.loads(done.stdout)["rejected"] == 2
    assert "the first on line 4" in done.stderr


def test_gzip_through_standard_input():
    command = [sys.executable, "-m", "driftmill", "inspect", "-", "--json"]
    done = subprocess.run(command, input=gzip.compress(blobs().encode()), capture_output=True, check=True)
    assert json.loads(done.stdout)["rows"] == ROWS


def test_a_signal_ends_the_run_with_its_scores_so_far(tmp_path):
    out = tmp_path / "out.csv"
    command = [
        sys.executable,
        "-m",
        "driftmill",
        "evaluate",
        "-",
        "--learner=randpg",
        "--json",
        "--predictions",
        out,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        # Over one block, and then no end.
        process.stdin.write(blobs(30_000).encode())
        process.stdin.flush()
        while process.poll() is None and not (out.exists() and out.stat().st_size):
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert json.loads(process.stdout.read())["accuracy"] > 0.8
        assert process.wait() == 130


@pytest.mark.parametrize(
    ("name", "order", "least"),
    [
        ("optdigits", ["--shuffle", 0], 0.95),
        ("penbased", ["--shuffle", 0], 0.975),
        ("nsl_kdd_train20", [], 0.975),
    ],
)
def test_randpg_on_public_tables(name, order, least):
    assert scores(shared_data.table(name), *order)["accuracy"] >= least


@pytest.mark.parametrize(
    "name",
    [
        "chainlink.arff",
        "TimeBasedFeatures-Dataset-15s-NO-VPN.arff.gz",
        "yeast3.dat",
        "pendigits.tra.gz",
        "biodeg_semicolon.csv",
        "KDDTest+.txt.gz",
        "iot23_34-1.conn.log.labeled.gz",
    ],
)
def test_a_published_file_is_learned_with_no_flag_on_how_to_read_it(name):
    result = scores(shared_data.raw(name), "--shuffle", 0, "--limit", 1000)
    assert result["accuracy"] > result["majority_accuracy"]


@pytest.mark.parametrize(
    ("row", "flags", "warning"),
    [
        (lambda i: f"{i / 7},x", [], "every label is 'x'"),
        (lambda i: f"{i / 7},{('NA', 'EU', 'AS')[i % 3]}", [], "100 row(s) have no label"),
        (lambda i: f"{i / 7},{i / 3}", [], "300 labels fall into 300 classes"),
        (lambda i: f"{i / 7:.2f} ms,{i % 2}", [], "a is read as a category"),
        (lambda i: f"{i / 7},{i % 2}", ["--label-delay", 1000], "no label reached"),
        (lambda i: f"{i / 7},{i % 2}", ["--category", "label"], ""),
    ],
)
def test_a_score_that_means_little_comes_with_a_warning(tmp_path, row, flags, warning):
    path = write(tmp_path, "a,label\n" + "".join(f"{row(i)}\n" for i in range(300)))
    said = call(evaluate, path, "--learner", "randpg", *flags).stderr
    assert warning in said if warning else not said
