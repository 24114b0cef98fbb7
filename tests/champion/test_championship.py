"""Who is champion, with real operators and no broker."""

import msgspec
import numpy as np
import pytest

from driftmill import state
from driftmill.champion.fold import Championship
from driftmill.commands import Promote, Rollback
from driftmill.entries import Control, Labelled, Records, Tick
from driftmill.operator import Output
from tests.streams import accuracy, as_batch, operator, played, points, swapped

TASKS = {"a": "classification", "b": "classification", "c": "classification", "groups": "clustering"}


def control(command):
    return Control(0.0, msgspec.json.encode(command).decode())


def championship(champion="a", partition=0, promotes=True):
    fold = Championship(partition)
    fold.configure(champion, TASKS, promotes)
    fold.step(Tick(0.0, True), {})
    return fold


def contest(operators, entries, promotes=True):
    """Plays (partition, entry) pairs as the workers would. Returns the folds and the promotions."""
    folds, promotions = [championship("a", number, promotes) for number in range(len(operators))], []
    for partition, entry in entries:
        outputs = {name: each.step(entry) for name, each in operators[partition].items()}
        losses = {
            name: operators[partition][name].losses(said) for name, said in outputs.items() if said.scored
        }
        for paired in folds[partition].step(entry, losses).paired:
            if proposal := folds[0].step(state.loads(state.dumps(paired)), {}).proposal:
                promotions.append(proposal)
                for fold in folds:
                    assert fold.step(control(msgspec.structs.replace(proposal, id="p")), {}).result.done
    return folds, promotions


def dealt(batch, partitions=2):
    for number, start in enumerate(range(0, len(batch), 200)):
        yield number % partitions, Records(0.0, batch[start : start + 200])


def rivals(a, b, partitions=2, **settings):
    return [
        {"a": operator(settings=a, **settings), "b": operator(settings=b, **settings)}
        for _ in range(partitions)
    ]


def test_a_better_classifier_is_promoted_once_on_every_partition():
    entries = list(dealt(as_batch(*points(6000, spread=2.5))))
    folds, (promotion,) = contest(rivals({"nodes": 2}, {}, learner="elm"), entries)
    assert (promotion.operator, promotion.who) == ("b", "automatic")
    assert [fold.champion for fold in folds] == ["b", "b"]


def test_unless_asked_it_only_shows_the_evidence():
    entries = dealt(as_batch(*points(6000, spread=2.5)))
    folds, promotions = contest(rivals({"nodes": 2}, {}, learner="elm"), entries, promotes=False)
    seen = folds[0].comparison("b")
    assert not promotions
    assert seen.evidence == 1
    assert seen.rows * (seen.champion_loss - seen.loss) == pytest.approx(seen.wins - seen.defeats)


def test_neither_of_two_equal_classifiers_is_promoted():
    entries = dealt(as_batch(*points(12_000, spread=1.5)))
    folds, promotions = contest(rivals({"random_state": 1}, {"random_state": 2}, learner="elm"), entries)
    assert not promotions
    assert min(folds[0].comparison("b").wins, folds[0].comparison("b").defeats) > 100


def test_a_better_regressor_is_promoted():
    x, _ = points(8000)
    batch = as_batch(x).with_labels((1000 * (x[:, 0] - x[:, 3])).tolist())
    _, promotions = contest(rivals({"nodes": 2}, {}, learner="elm", task="regression"), dealt(batch))
    assert [each.operator for each in promotions] == ["b"]


def test_late_labels_are_paired_if_they_are_fair():
    batch, operators = as_batch(*points(1000)), rivals({}, {}, partitions=1)
    fair = np.arange(600) % 3 == 0
    entries = [
        Records(0.0, batch[:400]),
        Records(0.0, batch[400:].with_labels(None)),
        Labelled(0.0, batch[400:], fair, home=0),
        Tick(0.0, True),
    ]
    folds, _ = contest(operators, ((0, entry) for entry in entries))
    assert folds[0].comparison("b").rows == operators[0]["a"].status().total.scored < 1000


def test_an_operator_that_came_later_is_compared_on_the_rows_that_both_were_scored_on():
    fold = championship()
    losses = {"a": (["1", "2", "3"], np.array([1.0, 2, 3])), "b": (["3", "9", "1"], np.array([30.0, 90, 10]))}
    (paired,) = fold.step(Tick(0.0, True), losses).paired
    assert paired.losses.tolist() == [[1, 10], [3, 30]]


def test_a_promotion_outlasts_a_restart_but_not_a_change_of_config():
    fold = championship()
    fold.step(control(Promote(operator="b", id="1")), {})
    fold.configure("a", TASKS, True)
    assert (fold.champion, fold.step(Tick(0.0, True), {}).proposal) == ("b", None)
    fold.configure("c", TASKS, True)
    proposal = fold.step(Tick(0.0, True), {}).proposal
    assert (fold.champion, proposal.operator, proposal.who, proposal.after) == ("c", "c", "config", "1")
    fold.step(control(Promote(operator="b", id="2")), {})
    fold.configure("c", {"c": "classification"}, True)
    assert fold.champion == "c"


def test_a_proposal_is_void_once_a_person_has_promoted_another():
    fold = championship()
    fold.step(control(Promote(operator="c", id="1")), {})
    assert not fold.step(control(Promote(operator="b", id="2", after="")), {}).result.done
    assert fold.champion == "c"


def test_only_an_operator_of_the_same_task_may_stand_in():
    fold = championship("b")
    fold.step(control(Promote(operator="c", id="1")), {})
    assert fold.deciders == ["c", "b", "a"]
    assert championship("groups").deciders == ["groups"]


def test_a_rollback_drops_the_evidence_about_the_model_that_went():
    fold = championship()
    for paired in fold.step(Tick(0.0, True), dict.fromkeys("abc", (["1"], np.ones(1)))).paired:
        fold.step(paired, {})
    fold.step(control(Rollback(operator="b", to=1)), {})
    assert (fold.comparison("b"), fold.comparison("c").rows) == (None, 1)


@pytest.mark.parametrize("learner", ["auto", "randpg"])
def test_a_rollback_undoes_poison_and_learning_goes_on(learner):
    x, classes = points(3550)
    clean, op = as_batch(x, classes), operator(learner)
    played(op, clean[:1000])
    earlier = state.dumps(op.predictor)
    poison = as_batch(x, swapped(classes, (1000, 3000)))[1000:2550]
    op.step(Records(0.0, poison.with_labels([*poison.labels[:-1], "a new class"])))
    unlabelled = clean[2550:].with_labels(None)
    assert accuracy(op.step(Records(0.0, unlabelled[:40])), clean[2550:2590]) < 0.5
    op.task.check_rollback(state.loads(earlier).task)
    op.roll_back(state.loads(earlier), {}, Output())
    assert (
        op.step(Records(0.0, unlabelled)).predictions
        == state.loads(earlier).predict(unlabelled.rows).predictions
    )
    assert accuracy(played(op, clean[2550:]), clean[2550:]) > 0.95


@pytest.mark.parametrize(
    "settings", [{"learner": "anomaly"}, {"learner": "dvfa"}, {"learner": "elm", "task": "regression"}]
)
def test_every_task_can_be_rolled_back(settings):
    x, _ = points(2000)
    op, numbers = operator(**settings), x[:, 0].tolist() if "task" in settings else None
    played(op, as_batch(x).with_labels(numbers)[:1000])
    earlier, probe = state.dumps(op.predictor), as_batch(x)[1000:1100]
    before = op.predictor.predict(probe.rows)
    played(op, as_batch(-3 * x).with_labels(numbers)[1000:])
    assert vars(op.predictor.predict(probe.rows)) != vars(before)
    op.roll_back(state.loads(earlier), {}, Output())
    assert vars(op.predictor.predict(probe.rows)) == vars(before)
    assert len(played(op, as_batch(x).with_labels(numbers)[1000:]).ids) == 1000
