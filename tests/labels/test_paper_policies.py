"""Requests by nearness and by the map search, with answers that come at once, late or never."""

from collections import Counter

import numpy as np
import pytest

from driftmill import state
from driftmill.active.som_search import ENOUGH_FOUND, PATIENCE_ROWS, Search
from driftmill.config import OperatorConfig
from driftmill.entries import Records
from driftmill.offline import play
from driftmill.operator import Operator
from tests.learners.harness import batch_of, restored


def jumping(count, jump):
    """A minority of 4% that moves to an empty region at row `jump`."""
    rng = np.random.default_rng(0)
    y = (rng.random(count) < 0.04).astype(int)
    x = rng.standard_normal((count, 4))
    x[np.arange(count), (np.arange(count) >= jump).astype(int)] += 8 * y
    return x, y


def operator_with(learner="feature-samples", policy=None, chunk=500, **settings):
    return Operator(
        OperatorConfig(
            learner=learner, chunk=chunk, label_budget=0.15, label_policy=policy, settings=settings
        )
    )


def run(operator, batch, delay=0):
    return [output for _, output in play(operator, [batch], False, delay)]


def requests_of(said):
    return [request for output in said for request in output.requests]


def new_search(labels=100):
    x, y = jumping(600, jump=0)
    x = x.astype(np.float32)
    return Search(batch_of(x, y), x, x[y == 0][:200], labels, np.random.default_rng(0)), y


def test_the_search_finds_a_hidden_minority_with_few_labels():
    search, y = new_search()
    asked = []
    while len(wave := search.advance(0, 100)):
        asked += wave.ids.tolist()
        search.hear(wave.ids, wave.labels == 1)
    assert search.is_over
    assert y[asked].sum() >= ENOUGH_FOUND
    assert len(set(asked)) == len(asked) <= 30


def test_an_unanswered_search_moves_on_and_ends():
    search, _ = new_search(labels=40)
    asked = len(search.advance(0, 100))
    assert not len(search.advance(PATIENCE_ROWS - 1, 100)) and not search.is_over
    for _ in range(5):
        asked += len(search.advance(PATIENCE_ROWS, 100))
    assert search.is_over and asked == 40


def test_a_search_without_credit_waits_for_it():
    search, _ = new_search()
    assert not len(search.advance(100, 0)) and not search.is_over
    assert len(search.advance(100, 3)) == 3


@pytest.mark.parametrize("delay", [0, 700])
@pytest.mark.parametrize("chunk", [100, 500])
def test_a_minority_that_moves_is_searched_for_and_found(chunk, delay):
    x, y = jumping(12_000, jump=4000)
    said = run(operator_with(chunk=chunk, method="paper"), batch_of(x, y), delay)
    assert "feature-drift" in {event.kind for output in said for event in output.drifts if event.row > 4000}
    requests = requests_of(said)
    assert sum(y[r.id] for r in requests if r.reason == "search" and r.id >= 4000) >= 5
    assert len({request.id for request in requests}) == len(requests)
    guesses = np.array([guess for output in said for guess in output.predictions][-2000:])
    assert all((guesses[y[-2000:] == label] == label).mean() >= 0.9 for label in (0, 1))


def test_probes_go_on_while_a_search_is_unanswered_and_it_survives_a_snapshot():
    x, y = jumping(9000, jump=3000)
    stream, operator = batch_of(x, y), operator_with(method="paper")
    for _, output in play(operator, [stream], False, delay=200):
        if any(request.reason == "search" and request.id >= 3000 for request in output.requests):
            break
    assert operator.requester.policy.search.open
    copy = restored(operator)
    x, y = jumping(20_000, jump=0)
    rest = batch_of(x, y).with_labels(None)[9000:]
    for start in range(0, len(rest), 500):
        said, echo = (each.step(Records(100.0, rest[start : start + 500])) for each in (operator, copy))
        assert [request.id for request in said.requests] == [request.id for request in echo.requests]
        assert None not in said.predictions
        assert Counter(request.reason for request in said.requests)["nearest"] == 50
    assert state.dumps(copy) == state.dumps(operator)


@pytest.mark.parametrize("learner", ["randpg", "feature-samples"])
def test_the_map_policy_finds_more_of_a_minority_than_chance(learner):
    x, y = jumping(6000, jump=2000)
    found = {
        policy: sum(y[r.id] for r in requests_of(run(operator_with(learner, policy), batch_of(x, y))))
        for policy in ("som", "random")
    }
    assert found["som"] > 1.3 * found["random"]


@pytest.mark.parametrize("learner", ["randpg", "feature-samples"])
def test_the_nearest_policy_passes_over_remote_rows(learner):
    x, y = jumping(3000, jump=3000)
    x[1001::2, 2:] += 30
    requests = requests_of(run(operator_with(learner, "nearest"), batch_of(x, y)))
    later = [request.id for request in requests if request.id >= 1000]
    assert len(later) >= 250
    assert np.mean(np.array(later) % 2) < 0.05
