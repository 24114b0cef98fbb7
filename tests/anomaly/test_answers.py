"""Label requests, and what their answers change."""

import numpy as np
import pytest

from driftmill.config import OperatorConfig
from driftmill.entries import Records
from driftmill.errors import UserError
from driftmill.learners import Anomaly
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import SURPRISE, objects
from tests.anomaly.odd_streams import planted, run, with_kind
from tests.learners.harness import batch_of

ONE, OTHER = np.array([9.0, 9, 0, 0, 0, 0]), np.array([0, 0, 0, 0, -6.0, 6])


def test_one_normal_answer_quiets_its_kind_and_no_other():
    x, _ = planted(2200, share=0)
    learner = Anomaly().fit(x[:2000])
    assert (learner.predict(x[2000:] + ONE) == -1).all()
    learner.teach(x[:1] + ONE, ["Benign"])
    assert (learner.predict(x[2000:] + ONE) == 1).mean() > 0.9
    assert (learner.predict(x[2000:] + OTHER) == -1).all()


def test_the_later_of_two_verdicts_on_a_row_stands():
    x, _ = planted(1000, share=0)
    learner = Anomaly().fit(x).teach(x[:1] + ONE, ["ok"]).teach(x[:1] + ONE, ["scan"])
    assert learner.predict(x[:1] + ONE) == [-1]


def test_answers_part_a_harmless_odd_kind_from_a_milder_harmful_one():
    x, _ = planted(5000, share=0)
    harmless, harmful = with_kind(x, 0.03, 0, ONE), with_kind(x, 0.02, 0, OTHER / 2, seed=2)
    harmful &= ~harmless
    alone, answered = run(x, harmful), run(x, harmful, budget=0.01)
    assert alone.flags[3000:][harmful[3000:]].mean() < 0.1
    assert answered.flags[3000:][harmful[3000:]].mean() > 0.8
    assert answered.flags[3000:][harmless[3000:]].mean() < 0.05
    assert len(answered.requests) <= 50


def test_an_attack_that_is_most_of_the_traffic_is_normal_until_answered():
    x, _ = planted(6000, share=0)
    attack = with_kind(x, 0.85, 0, ONE)
    assert run(x, attack).auc(attack, 4000) < 0.5
    assert run(x, attack, budget=0.01).auc(attack, 4000) > 0.9


def test_a_normal_answer_quiets_a_context_surprise():
    x, _ = planted(4000, columns=3, share=0)
    surprised = np.random.default_rng(1).random(4000) < 0.05
    rows, names = np.column_stack([x, 40.0 * surprised]), ["a", "b", "c", "gaps" + SURPRISE]
    result = run(rows, ["normal"] * 4000, budget=0.01, names=names)
    assert result.flags[2000:][surprised[2000:]].mean() < 0.1


def test_requests_are_for_top_rows_and_say_why():
    x, y = planted(4000, share=0.02)
    top = [request for request in run(x, y, budget=0.01).requests if request.reason == "top"]
    assert np.mean([y[request.id] for request in top]) > 0.8
    assert all(request.features[0] == f"x{abs(x[request.id]).argmax()}" for request in top if y[request.id])


def test_a_flood_that_awaits_its_answer_does_not_take_every_request():
    x, _ = planted(5000, share=0)
    flood = with_kind(x, 0.3, 2000, 3 * ONE)
    asked = [request.id for request in run(x, flood, budget=0.01, delay=10_000).requests]
    assert 1 <= flood[asked].sum() <= 5


def test_records_that_all_carry_labels_are_learned():
    x, y = planted(700, share=0.03)
    said = Operator(OperatorConfig(learner="anomaly")).step(Records(0.0, batch_of(x, y)))
    scores = np.array(said.columns["score"][400:])
    assert scores[y[400:]].min() > np.quantile(scores[~y[400:]], 0.98)


@pytest.mark.parametrize(
    ("settings", "normal", "anomalous"),
    [
        ({}, ["BENIGN", "Normal", "normal.", " ok", 0, 0.0, "0.0", False, "FALSE"], [1, True, "scan", "10"]),
        ({"normal": "web, Mail"}, ["WEB", "mail"], ["normal", 0]),
        ({"normal": [1, "none"]}, [1, "1", "None"], [0]),
        ({"normal": 2}, [2.0], [0, 20]),
    ],
)
def test_the_setting_normal_reads_labels(settings, normal, anomalous):
    task = Operator(OperatorConfig(learner="anomaly", settings=settings)).task
    targets, _ = task.read_labels(objects(normal + anomalous))
    assert targets.tolist() == [0] * len(normal) + [1] * len(anomalous)


@pytest.mark.parametrize(("learner", "policy"), [("anomaly", "uncertainty"), ("elm", "top")])
def test_a_policy_of_another_task_is_refused_at_the_start(learner, policy):
    with pytest.raises(UserError, match=policy):
        Operator(OperatorConfig(learner=learner, label_budget=0.1, label_policy=policy))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_fields_that_come_and_go_and_wild_values_leave_every_score_a_number():
    rng, batches = np.random.default_rng(0), []
    for part, count in enumerate([300, 50, 1300, 10, 700, 1500, 300]):
        names = [name for name in ("a", "b", "c", "d" + SURPRISE) if rng.random() < 0.6]
        x = rng.normal(size=(count, len(names))) * 10.0 ** rng.integers(-300, 300)
        x[rng.random(x.shape) < 0.02] = rng.choice([np.nan, 1.7e308, -1.7e308])
        words = {"word": rng.choice([None, "x", f"y{part}"], count).tolist()} if part % 2 else {}
        batch = batch_of(x, rng.choice(["ok", "bad"], count, p=[0.9, 0.1]), names, **words)
        batches.append(batch.numbered_from(10_000 * part))
    operator = Operator(OperatorConfig(learner="anomaly", label_budget=0.03))
    scores = [score for _, said in play(operator, batches, False, 150) for score in said.columns["score"]]
    assert all(0 <= score < 1 for score in scores[200:])
    assert operator.counts["labels_learned"] > 100
