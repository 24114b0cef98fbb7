import json

import numpy as np
import pytest

from driftmill.entries import Records, Tick
from driftmill.rows import Batch, Rows, objects
from tests.streams import accuracy, as_batch, operator, played, points


def trained(policy="mixed", budget=0.05, spread=4.0, partitions=1):
    op = operator("randpg", 0, partitions, label_budget=budget, label_policy=policy)
    played(op, as_batch(*points(3000, spread=spread)), all_labels=False)
    op.step(Tick(3.0, quiet=True))
    return op


def requests(op, x):
    return op.step(Records(9.0, as_batch(x, start=3000))).requests


@pytest.mark.parametrize("policy", ["mixed", "novelty"])
@pytest.mark.parametrize("budget", [0.005, 0.05])
@pytest.mark.parametrize("fields", [[0], [0, 4], [3, 4, 5]])
@pytest.mark.parametrize("partitions", [1, 4])
def test_one_row_of_a_far_new_class_is_asked_about_in_its_chunk(policy, budget, fields, partitions):
    x, _ = points(100, seed=1)
    x[37, fields] += 30
    asked = requests(trained(policy, budget, partitions=partitions), x)
    assert {request.id: request.reason for request in asked}.get(3037) == "novel"


def test_partitions_share_the_first_reserve():
    op = trained(partitions=4)
    # One label of the head start, and one saved since.
    assert op.status().label_credit == pytest.approx(2)


@pytest.mark.parametrize("policy", ["mixed", "novelty", "uncertainty"])
@pytest.mark.parametrize("place", [[2, 2, 0, 0, 0, 0], [0, 0, 0, 30, 30, 30]], ids=["doubtful", "far"])
def test_a_flood_of_near_duplicates_is_asked_about_once_beyond_the_random_sample(policy, place):
    x, _ = points(500, seed=1)
    x[::2] = place + np.random.default_rng(0).normal(0, 0.01, (250, 6))
    asked = [request for request in requests(trained(policy), x) if request.reason != "random"]
    assert sum(request.id % 2 == 0 for request in asked) <= 1 < len(asked)


def test_with_no_model_duplicates_do_not_use_up_the_head_start():
    x = np.repeat(np.eye(4), 25, axis=0)
    asked = requests(operator(label_budget=0.05), x)
    assert {(request.id - 3000) // 25 for request in asked} == {0, 1, 2, 3}
    assert len(asked) <= 5


def test_uncertain_requests_are_rows_that_the_model_doubts():
    op = trained("uncertainty", spread=2.5)
    output = op.step(Records(9.0, as_batch(points(1000, seed=1, spread=2.5)[0], start=3000)))
    doubted = [request.confidence for request in output.requests if request.reason == "uncertain"]
    assert np.median(doubted) < np.quantile(output.confidences, 0.2)


def test_an_alarm_spends_saved_labels_within_three_chunks():
    x, _ = points(300, seed=1)
    steady = requests(trained(), x)
    x[:, 5] += 3
    moved = requests(trained(), x)
    assert "drift" in {request.reason for request in moved} - {request.reason for request in steady}
    assert len(moved) > len(steady)


def test_choosing_beats_random_where_a_class_is_rare():
    x, classes = points(6000)
    batch = as_batch(x, classes)
    batch.rows.numbers[250::250, 4] += 10
    batch.labels[250::250] = "scan"
    found = {
        policy: played(operator(label_budget=0.02, label_policy=policy), batch, False).predictions[250::250]
        for policy in ("mixed", "random")
    }
    assert found["mixed"].count("scan") >= found["random"].count("scan") + 10


def test_a_request_shows_its_prediction_and_why():
    x, _ = points(300, seed=1)
    op = trained("random")
    output = op.step(Records(9.0, as_batch(x, start=3000)))
    marks = {"web": "x0", "dns": "x1", "mail": "x2"}
    for request in output.requests:
        row = request.id - 3000
        assert (request.prediction, request.confidence) == (output.predictions[row], output.confidences[row])
        nearer, further = request.neighbours
        assert nearer.distance <= further.distance
        assert request.prediction in {nearer.label, further.label} != {request.prediction}
        assert list(nearer.fields) == list(further.fields) == request.features
    assert np.mean([marks[each.prediction] in each.features for each in output.requests]) > 0.8


def test_the_record_is_the_original_or_is_rebuilt_from_its_features():
    numbers = np.array([[1.0, 2.5], [1e300, np.nan]])
    rows = Rows(("n", "m"), numbers, ("proto",), np.array([[None], ['t"cp']], object))
    for originals, expected in (
        ([None, None], [{"n": 1, "m": 2.5}, {"n": 1e300, "proto": 't"cp'}]),
        ([b'{"a": 1}', b'{"b": 2}'], [{"a": 1}, {"b": 2}]),
    ):
        op = operator(label_budget=1.0, label_policy="random", chunk=2)
        output = op.step(
            Records(0.0, Batch(rows, objects([0, 1]), objects([None, None]), objects(originals)))
        )
        assert [json.loads(bytes(request.record)) for request in output.requests] == expected


def test_five_percent_of_the_labels_learn_an_easy_stream():
    batch = as_batch(*points(3000))
    assert accuracy(played(operator(label_budget=0.05), batch, False, delay=500), batch, 1000) > 0.97
