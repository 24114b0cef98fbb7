"""A corrected label leaves the model and the scores as if the wrong one had not been given."""

import numpy as np
import pytest

from driftmill import state
from driftmill.commands import Merge, Rename
from driftmill.config import Config
from driftmill.corrections import parts
from driftmill.errors import UserError
from driftmill.learners import Classifier
from driftmill.operator import Operator
from driftmill.records.decoder import LabelDecoder
from driftmill.tasks.base import Predictor
from tests.corrections.folds import NAMES, Folds, mistaken, replacing, retracting, stream, with_labels

RECORDS, TRUTH = stream(10_000)


def plain(labels, rows):
    return [{"id": i, "label": labels[i]} for i in rows]


def taught(labels=TRUTH, count=600, learner="randpg", is_late=False, **settings):
    folds = Folds(learner, **settings)
    for start in range(0, count, 100):
        records = RECORDS[start : min(start + 100, count)]
        folds.records(records if is_late else with_labels(records, labels))
        if is_late:
            folds.labels(plain(labels, [record["id"] for record in records]))
    return folds


def assert_scores_are_true(folds, labels, rows):
    pairs = [(labels[i], folds.said[i]) for i in rows if folds.said[i] is not None]
    status, confusion = folds.status, {}
    for truth, guess in pairs:
        confusion.setdefault(truth, {})[guess] = confusion.get(truth, {}).get(guess, 0) + 1
    assert status.confusion == confusion
    for score, scored in [(status.total, pairs), (status.recent, pairs[-1000:])]:
        assert score.scored == len(scored)
        assert score.accuracy == pytest.approx(np.mean([truth == guess for truth, guess in scored]))


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("wrong", [range(2500, 3000), range(1500, 2000), range(2000, 3000, 2)], ids=str)
@pytest.mark.parametrize("learner", ["auto", "randpg"])
def test_500_wrong_labels_and_their_corrections_leave_no_trace(learner, wrong, is_late):
    clean = taught(TRUTH, 3000, learner, is_late).quiet().accuracy(RECORDS[3000:4000], TRUTH)
    folds = taught(mistaken(TRUTH, wrong), 3000, learner, is_late).restart()
    assert any(event.kind == "concept" for event in folds.drifts)
    folds.labels(replacing(TRUTH, wrong)).restart()
    assert folds.accuracy(RECORDS[3000:4000], TRUTH) >= clean - 0.01
    assert folds.held_labels() == dict(enumerate(TRUTH[:3000]))
    for archived in folds.operator.adaptation.archive:
        assert all(TRUTH[i] == label for i, label in folds.held_labels(archived.model).items())
    assert_scores_are_true(folds, TRUTH, range(3000))
    assert folds.status.counts["labels_corrected"] == 500
    folds.drifts.clear()
    folds.records(with_labels(RECORDS[4000:5000], TRUTH)).quiet()
    assert not folds.drifts and not folds.missed and not folds.unused


def test_the_long_memory_of_auto_is_not_spared():
    folds = taught(mistaken(TRUTH, [7]), learner="auto")
    perceptron = folds.operator.learner.planes_.perceptron
    folds.labels(replacing(TRUTH, [7])).quiet()
    assert folds.operator.learner.planes_.perceptron is not perceptron


def test_a_real_change_of_concept_stays_forgotten_after_a_correction():
    changed = mistaken(TRUTH, range(2000, 3000))
    folds = taught([*changed[:2900], "typo", *changed[2901:]], 3000).quiet()
    folds.labels(replacing(changed, [2900])).quiet()
    assert folds.accuracy(RECORDS[3000:3500], mistaken(TRUTH, range(4000))) > 0.88


@pytest.mark.parametrize("learner", ["auto", "elm", "hypernetwork", "feature-samples"])
def test_a_class_that_only_a_mistake_made_goes_away(learner):
    folds = taught([label if i % 20 else "tpyo" for i, label in enumerate(TRUTH)], 600, learner)
    assert "tpyo" in folds.classes
    folds.labels(replacing(TRUTH, range(0, 300, 20)) + retracting(range(300, 600, 20))).quiet()
    assert sorted(folds.classes) == sorted(NAMES)
    assert folds.accuracy(RECORDS[600:900], TRUTH) > 0.8
    inference = folds.operator.model.infer(folds.recent[-1].rows)
    shares = folds.operator.task.probabilities(inference)[0]
    assert shares.keys() == set(NAMES) and sum(shares.values()) == pytest.approx(1, abs=1e-5)
    assert "tpyo" not in folds.status.confusion | folds.status.total.recall
    assert "tpyo" in folds.labels([{"id": 600, "label": "tpyo"}]).quiet().classes


@pytest.mark.parametrize("is_late", [False, True])
def test_a_retraction_then_a_new_label_and_a_correction_sent_twice(is_late):
    folds = taught(mistaken(TRUTH, range(400, 420)), is_late=is_late)
    folds.labels(retracting(range(400, 410)) + replacing(TRUTH, range(410, 420))).quiet()
    assert folds.held().keys() == set(range(600)) - set(range(400, 410))
    assert_scores_are_true(folds, TRUTH, sorted(folds.held()))
    model = state.dumps(folds.operator.model)
    folds.restart().labels(retracting(range(400, 410)) + replacing(TRUTH, range(410, 420))).quiet()
    assert state.dumps(folds.operator.model) == model
    folds.labels(plain(TRUTH, range(400, 405)) + replacing(TRUTH, range(405, 410))).quiet()
    assert folds.held_labels() == dict(enumerate(TRUTH[:600]))
    assert_scores_are_true(folds, TRUTH, range(600))
    assert (folds.missed, folds.unused, folds.status.counts["labels_corrected"]) == ([], [], 30)
    folds.labels([{"id": 400, "label": "late"}])
    assert folds.unused == [("conflicting", 400, "late")]


def test_a_label_in_the_open_chunk_is_never_learned():
    clean, folds = (taught(labels, 650, chunk=200) for labels in (TRUTH, [*TRUTH[:600], *["tpyo"] * 50]))
    folds.labels(replacing(TRUTH, range(600, 650))).quiet()
    assert folds.held_labels() == clean.quiet().held_labels()
    assert folds.status.total == clean.status.total
    assert not folds.drifts and sorted(folds.classes) == sorted(NAMES)


@pytest.mark.parametrize("has_label", [False, True])
def test_corrections_that_come_before_their_records_wait_for_them(has_label):
    folds = taught().labels([{"id": 600, "label": "wrong"}, {"id": 601, "label": "wrong"}])
    folds.labels(replacing(TRUTH, [600, 602]) + retracting([601, 603])).records(RECORDS[700:800]).restart()
    folds.records([record | ({"label": "wrong"} if has_label else {}) for record in RECORDS[600:604]]).quiet()
    assert {i: label for i, label in folds.held_labels().items() if i >= 600} == {
        i: TRUTH[i] for i in (600, 602)
    }
    assert "wrong" not in folds.classes
    assert folds.missed == ([] if has_label else [(603, None)])


def test_replace_serves_as_a_first_label_and_the_last_of_one_batch_stands():
    folds = taught().records(RECORDS[600:700])
    wrong = [{"id": 601, "label": "x"}, {"id": 602, "label": "x"}, *retracting([602, 603])]
    folds.labels(wrong + replacing(TRUTH, [600, 601]) + plain(TRUTH, [602])).quiet()
    assert folds.held_labels() == dict(enumerate(TRUTH[:603]))
    assert_scores_are_true(folds, TRUTH, range(603))


def test_beyond_the_buffer_the_user_is_told():
    folds = (
        taught(count=10_000).labels(replacing(mistaken(TRUTH, [5]), [5]) + retracting([6, "nobody"])).quiet()
    )
    assert folds.missed == [(5, mistaken(TRUTH, [5])[5]), (6, None), ("nobody", None)]
    assert folds.status.counts["corrections_missed"] == 3


def test_rows_learned_without_ids_are_kept_but_out_of_reach():
    folds = taught()
    buffer = folds.operator.model.buffer
    buffer.parts = [(rows.with_ids(None), targets) for rows, targets in buffer.parts]
    folds.records(with_labels(RECORDS[600:800], TRUTH)).labels(retracting([5, 700])).quiet()
    assert folds.missed == [(5, None)]
    assert len(folds.operator.model.remembered()[1]) == 799


def test_retracting_every_label_leaves_an_untrained_model():
    folds = taught(count=300, learner="auto").labels(retracting(range(300))).records(RECORDS[300:400])
    assert folds.said[300] is None and folds.classes == [] and folds.status.total.scored == 0
    assert folds.labels(plain(TRUTH, range(300))).accuracy(RECORDS[400:600], TRUTH) > 0.85


def test_corrections_one_by_one_cost_few_rebuilds(monkeypatch):
    folds, rebuilds, relearn = taught(mistaken(TRUTH, range(0, 600, 3))), [], parts.relearn
    monkeypatch.setattr(parts, "relearn", lambda *given: rebuilds.append(given[1]) or relearn(*given))
    for i in range(200):
        folds.labels(replacing(TRUTH, [3 * i])).records(RECORDS[600 + 5 * i : 605 + 5 * i])
    assert folds.quiet().held_labels() == dict(enumerate(TRUTH[:600]))
    assert rebuilds.count(folds.operator.model) <= 9


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_messages_ends_as_its_last_word_says_and_survives_restarts(seed):
    rng, steady, restarted, right = (
        np.random.default_rng(seed),
        Folds(label_budget=0.1),
        Folds(label_budget=0.1),
        {},
    )
    for start in range(0, 900, 60):
        records, messages = RECORDS[start : start + 60], []
        if rng.random() < 0.4:
            records = with_labels(records, TRUTH)
            right |= {record["id"]: record["label"] for record in records}
        for i, kind in zip(rng.integers(start + 60, size=40).tolist(), rng.integers(3, size=40), strict=True):
            label = f"c{rng.integers(4)}"
            if kind == 0:
                messages += retracting([i])
                right.pop(i, None)
            else:
                messages.append({"id": i, "label": label, "replace": bool(kind == 1 or i in right)})
                right[i] = label
        for folds in (steady, restarted.restart()):
            folds.records(records).labels(messages)
    assert steady.quiet().held_labels() == right and not steady.missed
    assert state.dumps(restarted.quiet().operator) == state.dumps(steady.operator)


def test_classes_can_be_merged_before_any_label_names_them():
    folds = Folds("auto")
    assert folds.command(Merge(classes=("dns", "mail"), into="service")).counts == {"classes": 0}
    assert folds.classes == []
    assert sorted(folds.records(with_labels(RECORDS[:200], TRUTH)).classes) == ["service", "web"]


def test_regression_recovers_from_wild_labels():
    numbers = [round(3 * record["a"] - record["b"], 3) for record in RECORDS]
    folds = taught(
        [1e30 if 500 <= i < 600 else n for i, n in enumerate(numbers)], 800, "auto", task="regression"
    )
    folds.labels(replacing(numbers, range(500, 590)) + retracting(range(590, 600)))
    folds.labels([{"id": 1, "label": "many", "replace": True}]).quiet()
    assert folds.refused == [(1, "many")]
    errors = [abs(folds.said[i] - numbers[i]) for i in sorted(folds.held()) if folds.said[i] is not None]
    assert (folds.status.total.scored, folds.status.total.mae) == (
        len(errors),
        pytest.approx(np.mean(errors)),
    )
    folds.records(RECORDS[800:1000])
    assert np.mean([abs(folds.said[i] - numbers[i]) for i in range(800, 1000)]) < 0.3


def test_an_anomaly_verdict_is_unlearned():
    folds = Folds("anomaly").records(RECORDS[:1500])
    odd = [{"id": f"odd{i}", "a": 40 + i / 10, "b": -30, "c": 0, "d": 0, "e": 0} for i in range(4)]
    folds.records(odd[:1]).labels([{"id": "odd0", "label": "benign"}]).quiet().records(odd[1:2])
    folds.labels([{"id": "odd0", "label": "attack", "replace": True}]).records(odd[2:3])
    assert folds.status.confusion == {"anomaly": {"anomaly": 1}}
    folds.labels(retracting(["odd0"])).records(odd[3:])
    assert [folds.said[record["id"]] for record in odd] == [True, False, True, True]
    assert folds.operator.model.remembered() is None and folds.status.confusion == {}


def test_words_are_unlearned_too():
    def texts(rows):
        return [
            {"id": i, "body": f"about {('apples', 'trains', 'whales')[i % 3]} is note {i} here"} for i in rows
        ]

    right = [NAMES[i % 3] for i in range(900)]
    folds = Folds("auto").records(
        with_labels(texts(range(600)), [label.replace("dns", "web") for label in right])
    )
    assert folds.operator.model.sparse is not None
    assert folds.labels(replacing(right, range(1, 600, 3))).accuracy(texts(range(600, 900)), right) == 1


class Hoarder(Classifier):
    """A plug-in whose `rebuild` keeps its counts."""

    def rebuild(self, x, y):
        self.update(x, y, None)

    def update(self, x, y, work):
        self.counts_ = getattr(self, "counts_", np.zeros(10)) + np.bincount(y, minlength=10)

    def estimate(self, x):
        return np.tile(self.counts_[: self.n_classes_] / self.counts_.sum(), (len(x), 1)), None


def test_a_plug_in_unlearns():
    folds = Folds()
    folds.operator = Operator(Config().resolved_operators()[0], start=Predictor.untrained(Hoarder()))
    folds.records(with_labels(RECORDS[:300], ["a"] * 300)).labels(replacing(["b"] * 300, range(300))).quiet()
    assert folds.operator.learner.counts_[0] == 0
    assert folds.records(RECORDS[300:301]).said[300] == "b"


def test_unscored_labels_are_learned_and_neither_scored_nor_drift():
    folds = taught(count=2000).records(RECORDS[2000:2500]).quiet()
    before = folds.status.total
    named = [{"id": i, "label": "new", "score": False} for i in range(2000, 2510)]
    folds.labels(named).records(RECORDS[2500:2510]).quiet()
    assert list(folds.held_labels().values()).count("new") == 510
    assert folds.status.total == before and not folds.drifts


def test_renaming_and_merging():
    spelled = [label.upper() if label == "dns" and i % 2 else label for i, label in enumerate(TRUTH)]
    folds = taught(spelled, 1500, "auto", positive="dns").records(RECORDS[1500:1700])
    earlier = state.loads(state.dumps(folds.operator.task))
    assert not folds.command(Rename(old="DNS", new="dns")).done
    assert folds.command(Rename(old="mail", new="smtp")).counts == {"classes": 1}
    folds.operator.task.check_rollback(earlier)
    assert folds.command(Merge(classes=("DNS", "nobody"), into="dns")).counts == {"classes": 1}
    with pytest.raises(UserError, match="merged"):
        folds.operator.task.check_rollback(earlier)
    folds.restart().labels(plain(spelled, range(1500, 1700))).quiet()
    new = {"DNS": "dns", "mail": "smtp"}
    folds.said = {i: new.get(said, said) for i, said in folds.said.items()}
    right = [new.get(label, label) for label in TRUTH]
    assert sorted(folds.classes) == ["dns", "smtp", "web"]
    assert_scores_are_true(folds, right, range(1700))
    assert folds.status.positive.positives == sum(folds.status.confusion["dns"].values())
    assert folds.accuracy(RECORDS[1700:2200], right) > 0.9


@pytest.mark.parametrize(
    ("message", "read"),
    [
        (b'{"id": 1, "label": "a", "replace": "TRUE"}', ("a", 1)),
        (b'{"id": 1, "label": "a", "replace": false, "retract": null, "score": 0.0}', ("a", 0)),
        (b'{"id": 1, "label": "a", "retract": true}', (None, 1)),
        (b'{"id": 1, "label": "a", "score": false}', ("a", 2)),
        (b'{"id": 1, "replace": true}', None),
        (b'{"id": 1, "retract": false}', None),
        (b'{"id": 1, "label": "a", "replace": "maybe"}', None),
        (b'{"id": 1, "label": "a", "replace": true, "retract": true}', None),
    ],
)
def test_messages(message, read):
    decoded = LabelDecoder(Config().fields).decode([message])
    assert list(zip(decoded.labels, decoded.flags, strict=True)) == ([read] if read else [])
    assert [reject.cause for reject in decoded.rejects] == ([] if read else ["bad-label"])
