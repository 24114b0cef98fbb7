"""What every registered learner promises, as a scikit-learn estimator and inside an operator."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from driftmill import state
from driftmill.entries import Records
from driftmill.errors import UserError
from driftmill.learners.registry import learner_class, make_learner
from driftmill.rows import Batch
from tests.learners.harness import (
    batch_of,
    blobs,
    every_learner,
    is_classifier,
    operator_for,
    outputs,
    predictions,
    restored,
    score,
)
from tests.learners.waivers import WAIVED

pytestmark = every_learner


def overlapping(count, seed=0):
    """Classes that overlap, so that any difference between two models shows in their answers."""
    x, y = blobs(count, seed=seed)
    return x + 5 * np.random.default_rng(seed + 1).standard_normal(x.shape), y


def transcript(operator, batch, all_labels=True):
    return [
        (said.predictions, said.confidences, [request.id for request in said.requests], said.drifts)
        for said in outputs(operator, batch, all_labels)
    ]


def needs_classifier(name):
    if not is_classifier(name):
        pytest.skip("a clusterer takes no labels")


def test_scikit_learn_checks(name):
    waived = WAIVED.get(name, {})
    results = check_estimator(
        learner_class(name)(), expected_failed_checks=waived, on_fail=None, on_skip=None
    )
    failed = [f"{r['check_name']}: {r['exception']!r}" for r in results if r["status"] == "failed"]
    assert not failed, "\n".join(failed)


def test_separate_classes_are_told_apart(name):
    assert score(operator_for(name), batch_of(*blobs(1500))) >= 0.95


def test_fit_learns_all_of_a_table_that_is_sorted_by_class(name):
    needs_classifier(name)
    x, y = blobs(7500)
    order = np.argsort(y, kind="stable")
    assert learner_class(name)().fit(x[order], y[order]).score(x[:500], y[:500]) >= 0.95


def test_predicting_changes_nothing(name):
    x, y = overlapping(700)
    learner = learner_class(name)().fit(x[:600], y[:600])
    before = state.dumps(learner)
    first = learner.predict(x[600:])
    learner.predict(100 * x[600:])
    assert np.array_equal(learner.predict(x[600:]), first)
    assert state.dumps(learner) == before


def test_an_untrained_operator_answers_nothing(name):
    batch = batch_of(*blobs(10)).with_labels(None)
    said = operator_for(name).step(Records(0.0, batch))
    assert (said.predictions, said.confidences) == ([None] * 10, [0.0] * 10)
    with pytest.raises(NotFittedError):
        learner_class(name)().predict(batch.rows.numbers)


def test_inputs_are_neither_changed_nor_kept(name):
    learner = learner_class(name)()
    for seed in range(4):
        x, y = overlapping(100, seed)
        learner.partial_fit(x, y)
        assert all(map(np.array_equal, (x, y), overlapping(100, seed)))
        before = state.dumps(learner)
        x[:], y[:] = 0, 0
        assert state.dumps(learner) == before


def test_a_seed_repeats_a_run(name):
    batch = batch_of(*overlapping(800))
    first, second = operator_for(name), operator_for(name)
    assert transcript(first, batch) == transcript(second, batch)
    assert state.dumps(first) == state.dumps(second)


def test_the_way_rows_are_split_into_entries_changes_no_prediction(name):
    batch = batch_of(*overlapping(600))
    split = operator_for(name)
    parts = [split.step(Records(0.0, batch[start : start + 37])) for start in range(0, len(batch), 37)]
    whole = operator_for(name).step(Records(0.0, batch))
    agreed = np.equal([guess for part in parts for guess in part.predictions], whole.predictions)
    # BLAS rounds differently on other shapes, which can tip a close call.
    assert agreed.mean() >= 0.97


@pytest.mark.parametrize("budget", [None, 0.2])
def test_a_restored_operator_continues_bit_for_bit(name, budget):
    batch = batch_of(*overlapping(2000))
    original = operator_for(name, budget=budget)
    copy = restored(original)
    # The cuts fall inside chunks, and the copy goes through storage at each.
    for part in (batch[:50], batch[50:730], batch[730:1370], batch[1370:]):
        assert transcript(copy, part, budget is None) == transcript(original, part, budget is None)
        copy = restored(copy)
    assert state.dumps(copy) == state.dumps(original)


def test_a_fresh_process_can_restore_it_and_loads_no_runtime(name):
    operator = operator_for(name, budget=0.2)
    outputs(operator, batch_of(*blobs(600)), all_labels=False)
    script = f"""
import sys
import driftmill.operator
from driftmill import state
from driftmill.learners.registry import learner_class
learner_class({name!r})
stored = sys.stdin.buffer.read()
assert state.dumps(state.loads(stored)) == stored
assert not {{"faust", "confluent_kafka", "aiokafka", "prometheus_client"}} & sys.modules.keys()
"""
    done = subprocess.run([sys.executable, "-c", script], input=state.dumps(operator), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_classes_can_appear_mid_stream(name):
    stages = [blobs(300, [0]), blobs(600, [0, 1], seed=1), blobs(1500, [0, 1, 2, 3], seed=2)]
    assert score(operator_for(name), Batch.join([batch_of(*stage) for stage in stages])) >= 0.9


def test_partial_fit_needs_no_list_of_classes(name):
    needs_classifier(name)
    learner, spelling = learner_class(name)(), np.array(["web", "mail", "chat"])
    for seed, classes in enumerate([[0], [0, 1], [0, 1, 2], [0, 1, 2], [0, 1, 2]]):
        x, y = blobs(200, classes, seed)
        learner.partial_fit(x, spelling[y])
    x, y = blobs(200, seed=9)
    proba = learner.predict_proba(x)
    assert learner.classes_.tolist() == ["chat", "mail", "web"]
    assert np.allclose(proba.sum(axis=1), 1)
    assert (learner.classes_[proba.argmax(axis=1)] == spelling[y]).mean() >= 0.9


def test_a_prediction_keeps_the_json_type_of_its_label(name):
    needs_classifier(name)
    spelling = ["3", 4, True, 2.5]
    x, y = blobs(1000, range(4))
    said = predictions(operator_for(name), batch_of(x, [spelling[index] for index in y]))[-300:]
    assert {(type(guess), guess) for guess in said} == {(type(label), label) for label in spelling}


def test_it_learns_from_chunks_of_one_row(name):
    assert score(operator_for(name, chunk=1), batch_of(*blobs(300)), last=100) >= 0.8


def test_an_unknown_setting_is_named(name):
    with pytest.raises(UserError, match="no_such_setting"):
        make_learner(name, {"no_such_setting": 1})


def test_a_wrong_value_of_any_setting_is_named(name):
    for setting in learner_class(name)().get_params():
        with pytest.raises(UserError, match=setting):
            make_learner(name, {setting: "nonsense"})
