"""What a person is told of the clusters, by any clusterer."""

import json
from collections import Counter

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from driftmill.cli.main import driftmill
from driftmill.config import OperatorConfig
from driftmill.learners import Clusterer
from driftmill.operator import Operator
from driftmill.tasks import cluster_census
from driftmill.tasks.base import Predictor
from driftmill.tasks.cluster_text import trait_text
from driftmill.tasks.cluster_traits import find_traits
from driftmill.tasks.clustering import STATUS_PROFILES
from driftmill_consumers.summary import summarise
from tests.learners.harness import batch_of, operator_for, outputs, restored


class BySign(Clusterer):
    """A plug-in that says nothing of its clusters."""

    n_clusters_ = 2

    def rebuild(self, x, clusters):
        return self.update(x)

    def update(self, x):
        return self.assign(x)[0]

    def assign(self, x):
        return (x[:, 0] > 0).astype(np.int64), np.ones(len(x), np.float32)


def flows(count=1500):
    """A fifth are scans: tiny, rejected, and with no duration."""
    rng = np.random.default_rng(0)
    scan = rng.random(count) < 0.2
    size = np.where(scan, rng.integers(40, 61, count), rng.integers(5000, 6000, count))
    x = np.column_stack([size, np.where(scan, np.nan, rng.normal(9, 1, count)), rng.normal(size=count)])
    return batch_of(
        x, [None] * count, ["bytes", "seconds", "noise"], state=np.where(scan, "REJ", "SF").tolist()
    ), scan


@pytest.mark.parametrize("name", ["dvfa", "plug-in"])
def test_a_cluster_is_described_in_the_records_own_units(name):
    plug_in = Operator(OperatorConfig(learner="dvfa"), 0, 1, Predictor.untrained(BySign()))
    operator, (batch, scan) = plug_in if name == "plug-in" else operator_for(name), flows()
    said = outputs(operator, batch)
    numbers = [number for output in said for number in output.predictions]
    _, scans = restored(operator).status().cluster_profiles
    assert (scans.rows, scans.share) == (scan[100:].sum(), pytest.approx(scan[100:].mean()))
    assert [(numbers[row], scan[row]) for row in scans.examples] == [(scans.cluster, True)] * 5
    traits = {trait.field: trait for trait in scans.traits}
    assert traits.keys() == {"bytes", "seconds", "state"}
    assert 40 <= traits["bytes"].low < traits["bytes"].high <= 60 < 5000 < traits["bytes"].usual
    assert traits["seconds"].value is None
    assert trait_text(traits["state"]) == "state is REJ (100% of its rows, 0% of others; usually SF)"
    events = [event.detail for output in said for event in output.drifts if event.kind == "new-cluster"]
    (announced,) = [
        each for detail in events for each in detail["profiles"] if each["cluster"] == scans.cluster
    ]
    assert {trait["field"] for trait in announced["traits"]} == traits.keys()
    assert scan[announced["examples"]].tolist() == [True] * 5


def test_noise_sets_no_cluster_apart():
    rng = np.random.default_rng(0)
    rows = batch_of(rng.normal(size=(1000, 50)), None).rows
    assert find_traits(rows, rng.choice(3, 1000, p=[0.8, 0.17, 0.03]), range(3)) == {0: [], 1: [], 2: []}


def test_the_count_is_of_the_numbers_that_five_predictions_hold():
    operator, x = operator_for("fuzzy-art", vigilance=0.8), np.random.default_rng(0).normal(size=(900, 4))
    held = Counter(n for output in outputs(operator, batch_of(x, None)) for n in output.predictions)
    del held[None]
    status = operator.status()
    assert STATUS_PROFILES < status.clusters == sum(rows >= 5 for rows in held.values()) < len(held)
    assert status.cluster_sizes == held
    assert len(status.cluster_profiles) == STATUS_PROFILES


def test_watch_counts_the_numbers_of_all_partitions():
    sizes = [{0: 50, 1: 9, 7: 3, 8: 1}, {0: 40, 2: 6, 7: 2}]
    blank = operator_for("dvfa").status()
    statuses = [
        msgspec.structs.replace(blank, partition=p, clusters=2, cluster_sizes=sizes[p]) for p in (0, 1)
    ]
    assert summarise(statuses).clusters == 4


def test_endless_new_numbers_are_forgotten_before_a_busy_cluster(monkeypatch):
    monkeypatch.setattr(cluster_census, "MOST_NUMBERS", 100)
    operator = operator_for("fuzzy-art", vigilance=0.999, rescale=False)
    x = np.random.default_rng(0).random((2000, 4))
    x[::2] = 0.5
    outputs(operator, batch_of(x, None))
    assert len(operator.task.census.tallies) <= 100
    assert operator.status().cluster_profiles[0].rows >= 950
    assert len(msgspec.json.encode(operator.status())) < 20_000


@pytest.mark.parametrize("learner", ["dvfa", "fuzzy-art"])
def test_the_commands_show_two_groups_and_no_lone_row(tmp_path, learner):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 2)) + 20 * rng.integers(0, 2, (600, 1))
    x[[250, 350, 450]] = [[-40, 60], [70, -30], [90, 90]]
    data, model, page = (str(tmp_path / name) for name in ("points.csv", "model", "report.html"))
    np.savetxt(data, x, delimiter=",", header="<b>x,y", comments="")
    evaluate = ["evaluate", data, "--label", "none", "--learner", learner]

    def run(*arguments):
        return CliRunner().invoke(driftmill, arguments, catch_exceptions=False).stdout

    result = json.loads(run(*evaluate, "--json", "--save-model", model, "--report", page))
    assert result["clusters"] == len(result["cluster_profiles"]) == 2
    assert json.loads(run("model", "show", model, "--json"))["cluster_profiles"] == result["cluster_profiles"]
    largest = result["cluster_profiles"][0]
    for text in run(*evaluate), run("model", "show", model):
        assert f"cluster {largest['cluster']}: {largest['rows']} rows" in text
        assert "<b>x is " in text
    assert "&lt;b&gt;x is " in (tmp_path / "report.html").read_text()
