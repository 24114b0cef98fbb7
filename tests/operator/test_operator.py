import json

import msgspec
import numpy as np
import pytest

from driftmill import limits, state
from driftmill.config import Fields, OperatorConfig
from driftmill.entries import ELSEWHERE, Labelled, Records, Tick
from driftmill.offline import play
from driftmill.operator import OLDEST_CHUNK_SECONDS, Operator
from driftmill.records.decoder import RecordDecoder
from driftmill.rows import Batch, Rows
from tests.streams import accuracy, alarms, as_batch, merged, operator, played, points, swapped


def late(batch, home=0, offset=None, time=0.0):
    return Labelled(time, batch, np.ones(len(batch), bool), home, offset)


def test_ten_records_are_predicted_at_once_and_learned_at_a_quiet_tick():
    op, batch = operator(), as_batch(*points(20))
    first = op.step(Records(0.0, batch[:10]))
    assert (first.ids, first.predictions) == (list(range(10)), [None] * 10)
    op.step(Tick(1.0, quiet=False))
    assert (op.status().counts["chunks"], op.status().counts["labels_learned"]) == (0, 0)
    op.step(Tick(2.0, quiet=True))
    assert op.status().counts["labels_learned"] == 10
    assert accuracy(op.step(Records(3.0, batch[10:].with_labels(None))), batch[10:]) >= 0.7


def test_late_labels_count_as_learned_only_once_their_chunk_has_closed():
    op, batch = operator(), as_batch(*points(20))
    op.step(Records(0.0, batch[:5].with_labels(None)))
    op.step(late(batch[5:]))
    assert op.status().counts["labels_learned"] == 0
    op.step(Tick(1.0, quiet=True))
    assert op.status().counts["labels_learned"] == 15


def test_a_trickle_closes_its_chunk_by_age():
    op = operator()
    op.step(Records(5.0, as_batch(*points(3))))
    op.step(Tick(5.0 + OLDEST_CHUNK_SECONDS, quiet=False))
    assert op.status().counts["chunks"] == 1


def test_no_prediction_depends_on_a_label_of_its_own_chunk():
    x, classes = points(600)
    honest = played(operator(), as_batch(x, classes))
    changed = played(operator(), as_batch(x, swapped(classes, (500, 600))))
    assert honest.predictions == changed.predictions


def test_a_repeated_entry_of_labels_is_dropped():
    op, batch = operator(), as_batch(*points(30))
    op.step(late(batch, offset=7))
    before = state.dumps(op)
    op.step(late(batch, offset=7))
    op.step(late(batch, offset=3))
    assert state.dumps(op) == before
    op.step(late(batch, offset=8))
    assert op.status().counts["labels_learned"] == 60


@pytest.mark.parametrize("home", [1, ELSEWHERE])
def test_labels_of_other_partitions_are_learned_but_not_counted(home):
    op, batch = operator(partitions=2), as_batch(*points(400))
    op.step(late(batch[:300], home))
    assert (op.status().counts["labels_learned"], op.status().total.scored) == (0, 0)
    assert accuracy(op.step(Records(0.0, batch[300:].with_labels(None))), batch[300:]) > 0.9


def test_a_partly_labelled_batch_is_learned_where_labelled_and_asked_about_where_not():
    batch = as_batch(*points(300))
    op = operator(label_budget=0.1)
    output = op.step(
        Records(0.0, batch.with_labels([y if i % 2 else None for i, y in enumerate(batch.labels)]))
    )
    assert op.status().counts["labels_learned"] == 150
    assert {request.id % 2 for request in output.requests} == {0}


def test_classes_past_the_limit_are_refused_by_id(monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 2)
    op = operator(chunk=4)
    output = op.step(Records(0.0, Batch.of(Rows.from_numbers(np.eye(4)), "wxyz", ["a", "b", "c", None])))
    assert output.refused == [("y", "c")]
    assert (op.counts["labels_refused"], op.counts["labels_learned"]) == (1, 2)


def test_a_clusterer_ignores_labels_and_budgets():
    op, batch = operator("fuzzy-art", label_budget=0.5), as_batch(*points(300))
    output = merged([op.step(Records(0.0, batch)), op.step(late(batch))])
    assert not output.requests
    assert all(isinstance(cluster, int) for cluster in output.predictions[100:])
    assert (op.status().label_credit, op.counts["labels_learned"]) == (0, 0)


def test_records_without_fields_and_empty_entries_are_harmless():
    op = operator(label_budget=0.1)
    batch = Batch.of(Rows.from_numbers(np.empty((900, 0))), range(900), ["a", "b", "a"] * 300)
    op.step(Records(0.0, batch[:0]))
    op.step(late(batch[:0]))
    assert len(played(op, batch, all_labels=False).predictions) == 900


@pytest.mark.parametrize(("all_labels", "delay"), [(True, 0), (True, 250), (False, 0), (False, 250)])
def test_play_does_not_depend_on_the_size_of_batches(all_labels, delay):
    batch = as_batch(*points(1234))

    def run(size):
        op = operator(label_budget=0.1)
        parts = [batch[start : start + size] for start in range(0, len(batch), size)]
        output = merged(output for _, output in play(op, parts, all_labels, delay))
        return output.predictions, output.confidences, output.requests, op.status()

    assert run(37) == run(5000)


def test_a_delayed_label_is_not_learned_early():
    output = played(operator(), as_batch(*points(700)), delay=450)
    assert output.predictions[:550] == [None] * 550
    assert None not in output.predictions[550:]


@pytest.mark.parametrize("learner", ["randpg", "auto"])
def test_a_restore_before_every_entry_changes_nothing(learner):
    config = OperatorConfig(learner=learner, label_budget=0.3, labels_per_hour=1e6)
    x, classes = points(3300)
    x[3000:, 5] += 5
    batch = as_batch(x, swapped(classes, (700, 1500)))
    steady, restored = (operator(learner, label_budget=0.3, labels_per_hour=1e6) for _ in range(2))
    outputs = []
    for start in range(0, len(batch), 130):
        part = batch[start : start + 130]
        for entry in (
            Records(start, part.with_labels(None)),
            late(part[::2], time=start),
            Tick(start, False),
        ):
            restored = state.loads(state.dumps(restored))
            restored.configure(config, 1)
            expected, got = steady.step(entry), restored.step(entry)
            for name in ("predictions", "confidences", "requests", "drifts"):
                assert msgspec.json.encode(getattr(got, name)) == msgspec.json.encode(getattr(expected, name))
            outputs.append(expected)
    assert state.dumps(restored) == state.dumps(steady)
    assert {"concept", "inputs"} <= {event.kind for event in alarms(merged(outputs))}


def test_a_request_is_one_line_however_its_record_was_laid_out():
    messages = [json.dumps({"id": i, "x": i}, indent=2).encode() for i in range(100)]
    (batch,) = RecordDecoder(Fields()).decode(messages, str).batches
    output = Operator(OperatorConfig(learner="randpg", label_budget=0.1)).step(Records(0.0, batch))
    records = [bytes(request.record) for request in output.requests]
    assert records == [b'{"id":%d,"x":%d}' % (request.id, request.id) for request in output.requests] != []


def test_among_partitions_an_answer_waits_only_for_a_share_of_a_chunk():
    op, batch = Operator(OperatorConfig(learner="randpg"), 0, 4), as_batch(*points(300))
    op.step(Records(0.0, batch[:135]))
    op.step(late(batch[200:205]))
    assert (op.counts["chunks"], op.room) == (2, 15)
    op.step(Records(0.0, batch[135:185]))
    assert (op.counts["chunks"], op.room) == (3, 65)
