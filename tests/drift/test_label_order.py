"""The order in which late labels arrive is no change in the stream."""

import gzip

import numpy as np
import pytest

from driftmill import state
from driftmill.config import Fields, OperatorConfig
from driftmill.entries import Labels, Records, Tick
from driftmill.join.joiner import Joiner
from driftmill.operator import Operator
from driftmill.rows import Batch, Rows
from driftmill.wire.log import decode_entry, encode_entry
from driftmill_producers.sources import open_source
from tests import shared_data


class Pipeline:
    """One operator, which hears the labels of every partition's joiner."""

    def __init__(self, learner="auto", partitions=1):
        self.joiners = [Joiner(partition, 100_000) for partition in range(partitions)]
        self.operator = Operator(OperatorConfig(learner), 0, partitions)
        self.time, self.rows, self.events = 1.7e9, 0, []

    def step(self, entry):
        output = self.operator.step(entry)
        self.events += [event.kind for event in output.drifts]
        return output

    def send(self, rows):
        for start in range(0, len(rows), 500):
            part = rows[start : start + 500]
            ids = self.rows + np.arange(len(part))
            self.time, self.rows = self.time + 0.1, self.rows + len(part)
            for joiner in self.joiners:
                own = ids % len(self.joiners) == joiner.partition
                joiner.step(entry := Records(self.time, Batch.of(part[own], ids[own].tolist())), 0)
                if joiner.partition == 0:
                    self.step(entry)

    def label(self, ids, labels, size=500):
        for start in range(0, len(ids), size):
            self.time += 0.01
            for joiner in self.joiners:
                part = ids[start : start + size]
                if len(own := part[part % len(self.joiners) == joiner.partition]):
                    entry = Labels(self.time, own.tolist(), labels[own].tolist())
                    joined = joiner.step(entry, int(self.time * 1000) % 10**9).labelled
                    self.step(decode_entry(*encode_entry(joined)))

    def predict(self, rows):
        return np.array(self.step(Records(self.time, Batch.of(rows, [-1] * len(rows)))).predictions)

    @property
    def changes(self):
        return [kind for kind in self.events if kind not in ("inputs", "fields")]


def flows(count, seed=0):
    """Four kinds of row, of which the last two are both benign."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(4, count, p=[0.03, 0.69, 0.25, 0.03])
    return Rows.from_numbers(6 * np.eye(6)[kinds] + rng.normal(size=(count, 6))), kinds


NAMES = np.array(["scan", "c2", "benign", "benign"])
MISTAKEN = np.array(["scan", "c2", "benign", "scan"])


@pytest.mark.parametrize(
    ("learner", "partitions", "size"),
    [("auto", 1, 5000), ("auto", 3, 300), ("randpg", 1, 40), ("hypernetwork", 1, 500)],
)
def test_labels_sent_rule_by_rule_and_one_wrong_rule_undo_nothing(learner, partitions, size):
    pipeline, (rows, kinds) = Pipeline(learner, partitions), flows(3000)
    pipeline.send(rows)
    for kind in range(4):
        pipeline.label(np.flatnonzero(kinds == kind), MISTAKEN[kinds], size)
    pipeline.operator = state.loads(state.dumps(pipeline.operator))
    said = pipeline.predict(rows)
    for kind in range(3):
        assert np.mean(said[kinds == kind] == NAMES[kind]) >= 0.95
    assert pipeline.changes == []


@pytest.mark.parametrize("size", [1, 500])
def test_a_wrong_rule_on_the_newest_rows_leaves_the_other_classes_alone(size):
    pipeline, (rows, kinds) = Pipeline(), flows(6000)
    pipeline.send(rows)
    pipeline.label(np.arange(2000), NAMES[kinds])
    pipeline.label(2000 + np.flatnonzero(kinds[2000:] == 3), MISTAKEN[kinds], size)
    assert np.mean((pipeline.predict(rows[:1000]) == NAMES[kinds[:1000]])[kinds[:1000] < 3]) >= 0.98
    assert pipeline.changes == []


def swapped_halfway(count):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(count, 4))
    return Rows.from_numbers(x), np.where((x[:, 0] > 0) ^ (np.arange(count) >= count // 2), "a", "b")


@pytest.mark.parametrize("arrival", ["in order", "shuffled", "by class", "a sample"])
def test_a_true_change_is_followed_with_late_labels(arrival):
    pipeline, (rows, labels), rng = Pipeline(), swapped_halfway(6000), np.random.default_rng(0)
    for start in range(0, 5000, 1000):
        pipeline.send(rows[start : start + 1000])
        ids = np.arange(start, start + 1000)
        if arrival == "by class":
            ids = ids[np.argsort(labels[ids], kind="stable")]
        elif arrival != "in order":
            ids = rng.permutation(ids) if arrival == "shuffled" else ids[rng.random(1000) < 0.3]
        pipeline.label(ids, labels, 100)
    assert np.mean(pipeline.predict(rows[5000:]) == labels[5000:]) > 0.93
    assert pipeline.changes[:2] == ["concept", "model-forgot"]


def test_labels_of_an_old_concept_that_come_last_do_not_bring_it_back():
    pipeline, (rows, labels) = Pipeline(), swapped_halfway(4000)
    pipeline.send(rows)
    pipeline.label(np.arange(2000, 4000), labels)
    pipeline.label(np.arange(1000), labels)
    pipeline.step(Tick(pipeline.time, quiet=True))
    fresh = Rows.from_numbers(np.random.default_rng(2).normal(size=(500, 4)))
    assert np.mean(pipeline.predict(fresh) == np.where(fresh.numbers[:, 0] > 0, "b", "a")) > 0.9


def test_real_flows_labelled_rule_by_rule():
    source = open_source(str(shared_data.raw("iot23_34-1.conn.log.labeled.gz")), Fields(), limit=5000)
    batch = Batch.join(list(source.batches()))
    rows, pipeline = batch.rows, Pipeline()
    lines = gzip.decompress(source.path.read_bytes()).decode().splitlines()
    ports = np.array([line.split("\t")[5] for line in lines if line[0] != "#"][:5000])
    rules = [ports == "63798", ports == "6667", ~np.isin(ports, ["63798", "6667", "53"]), ports == "53"]
    kinds = np.argmax(rules, axis=0)
    pipeline.send(rows)
    for kind in range(4):
        pipeline.label(np.flatnonzero(kinds == kind), MISTAKEN[kinds])
    said = pipeline.predict(rows)
    for kind in range(3):
        assert np.mean(said[kinds == kind] == NAMES[kind]) >= 0.95
    assert pipeline.changes == []
