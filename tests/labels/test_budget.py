import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftmill import state
from driftmill.active import requester
from driftmill.active.policies import POLICIES
from driftmill.active.policy import Choice, Policy
from driftmill.config import OperatorConfig
from driftmill.entries import Labelled, Records, Tick
from driftmill.errors import UserError
from tests.streams import as_batch, operator, played, points

STREAM = as_batch(*points(3000))


def answer(op, output, time=0.0):
    """Answers every request, and returns how many requests that led to."""
    asked = 0
    for entry in output.asked:
        answers = entry.batch.with_labels(STREAM.labels[entry.batch.ids.astype(int)])
        asked += len(op.step(Labelled(time, answers, entry.at_random, op.partition)).requests)
    return asked


@settings(max_examples=40)
@given(
    policy=st.sampled_from(sorted(POLICIES.keys() - {"top"})),
    share=st.sampled_from([0.001, 0.05, 0.33, 1.0]),
    chunk=st.sampled_from([1, 10, 100, 300]),
    partitions=st.integers(1, 3),
    steps=st.lists(st.tuples(st.integers(1, 40), st.sampled_from("-qarh")), min_size=1, max_size=20),
)
def test_requests_never_pass_the_cap(policy, share, chunk, partitions, steps):
    given_ = {"label_budget": share, "chunk": chunk, "label_policy": policy}
    operators = [operator("randpg", index, partitions, **given_) for index in range(partitions)]
    rows = asked = 0
    for index, (size, then) in enumerate(steps):
        op, size = operators[index % partitions], size * (1 + chunk // 100)
        output = op.step(Records(index, STREAM[rows : rows + size].with_labels(None)))
        rows, asked = rows + size, asked + len(output.requests)
        if then == "q":
            asked += len(op.step(Tick(index, quiet=True)).requests)
        elif then == "a":
            asked += answer(op, output)
        elif then == "r":
            op.configure(OperatorConfig(learner="randpg"), partitions)
            op.configure(OperatorConfig(learner="randpg", **given_), partitions)
        elif then == "h":
            op.requester.budget.hurry()
        assert asked <= share * rows + chunk + 1e-6
    assert asked == sum(op.counts["labels_requested"] for op in operators)


class Greedy(Policy):
    def choose(self, batch, seen, learner, allowance, rng):
        return [Choice(batch, "all"), Choice(batch, "again")]


@pytest.mark.parametrize(("share", "expected"), [(0.05, 150), (1.0, 1000)])
def test_the_cap_holds_against_a_policy_and_no_row_is_asked_about_twice(share, expected):
    op = operator(label_budget=share)
    op.requester.policy = Greedy()
    ids = [request.id for request in op.step(Records(0.0, STREAM[:1000].with_labels(None))).requests]
    assert len(ids) == len(set(ids)) == expected


@pytest.mark.parametrize("policy", ["random", "mixed", "uncertainty", "novelty"])
@pytest.mark.parametrize("chunk", [5, 100, 1000])
def test_the_budget_is_used(policy, chunk):
    output = played(operator(label_budget=0.1, label_policy=policy, chunk=chunk), STREAM, all_labels=False)
    assert 0.9 * 300 <= len(output.requests) <= 300 + chunk


@pytest.mark.parametrize("policy", ["random", "mixed"])
def test_labels_an_hour_follow_the_entries_time_and_a_quiet_night_is_no_flood(policy):
    op = operator(labels_per_hour=60, label_policy=policy)
    times = 1.7e9 + np.r_[np.arange(20) * 360, 100_000]
    asked = [
        len(op.step(Records(time, STREAM[100 * index : 100 * (index + 1)].with_labels(None))).requests)
        for index, time in enumerate(times)
    ]
    assert all(np.cumsum(asked) <= 15 + (times - times[0]) / 60)
    assert sum(asked[:20]) >= 100
    assert asked[20] <= 16


def test_with_both_caps_the_tighter_holds():
    for share, per_hour, most in ((0.01, 1e9, 130), (1.0, 40, 10), (0.0, 1e9, 0), (1.0, 0, 0)):
        op = operator(label_budget=share, labels_per_hour=per_hour, label_policy="random")
        assert len(played(op, STREAM, all_labels=False).requests) == most


def test_unchanged_settings_change_nothing_and_new_ones_keep_credit_and_requests():
    op = operator(label_budget=0.05)
    op.step(Records(0.0, STREAM[:1050].with_labels(None)))
    before, status = state.dumps(op), op.status()
    op.configure(OperatorConfig(learner="randpg", label_budget=0.05), 1)
    assert state.dumps(op) == before
    op.configure(OperatorConfig(learner="randpg", label_budget=0.5, label_policy="random", chunk=500), 1)
    assert (op.status().label_credit, op.status().pending) == (status.label_credit, status.pending)


@pytest.mark.parametrize("learner", ["randpg", "fuzzy-art"])
def test_a_wrong_policy_is_named_even_with_no_budget(learner):
    with pytest.raises(UserError, match=r"no label policy 'best'; choose from .*mixed"):
        operator(learner, label_policy="best")


def test_requests_expire_when_they_say_and_a_later_answer_is_still_learned():
    op = operator(label_budget=0.05, label_policy="random")
    first = op.step(Records(10.0, STREAM[:100].with_labels(None)))
    second = op.step(Records(20.0, STREAM[100:200].with_labels(None)))
    op.step(Tick(first.requests[0].expires - 1, quiet=False))
    assert op.status().pending == len(first.requests) + len(second.requests)
    op.step(Tick(first.requests[0].expires, quiet=False))
    assert (op.status().pending, op.counts["labels_expired"]) == (len(second.requests), len(first.requests))
    answer(op, first)
    assert (op.counts["labels_answered"], op.counts["labels_learned"]) == (0, len(first.requests))


def test_an_answer_closes_its_request_and_is_timed():
    op = operator(label_budget=0.05)
    output = op.step(Records(10.0, STREAM[:100].with_labels(None)))
    answer(op, output, time=13.0)
    assert op.status().pending == 0
    assert (
        op.counts["answer_delay_seconds"] == 3 * op.counts["labels_answered"] == 3 * len(output.requests) > 0
    )


def test_open_requests_are_bounded(monkeypatch):
    monkeypatch.setattr(requester, "MAX_PENDING", 200)
    op = operator(label_budget=0.5, label_policy="random")
    op.step(Records(0.0, STREAM.with_labels(None)))
    assert 0 < op.status().pending == op.counts["labels_requested"] - op.counts["labels_expired"] <= 200
