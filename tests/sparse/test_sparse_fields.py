"""Text, many codes and sparse flags, through an operator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import text_streams
from benchmarks.playing import played
from driftmill import limits, state
from driftmill.config import OperatorConfig
from driftmill.model.encoder import Encoder
from driftmill.model.sparse.fields import SparseFields
from driftmill.model.sparse.models import ClassModel, NumberModel
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import Batch, Rows, objects

TOPICS = {
    "bill": "refund invoice",
    "ship": "parcel courier",
    "tech": "password crash",
    "quit": "cancel leaving",
}
FILLER = [f"{a}{b}{c}" for a in "bdfgmnpt" for b in "aeiou" for c in ("ra", "lo", "ne", "sk")]


def strings(values, numbers=None, declared=False):
    rows = Rows.from_numbers(np.empty((len(values), 0)) if numbers is None else numbers)
    names = ("memo",)
    return Rows(rows.number_names, rows.numbers, names, objects(list(values))[:, None], names * declared)


def memos(topics, seed=0):
    rng = np.random.default_rng(seed)
    words = ([*rng.choice(FILLER, 7), rng.choice(TOPICS[topic].split())] for topic in topics)
    return [" ".join(rng.permutation(each)) for each in words]


def drawn(count, kinds=3, seed=0):
    return np.random.default_rng(seed).choice(list(TOPICS)[:kinds], count).tolist()


def stream(rows, labels):
    return Batch.of(rows, range(len(rows)), list(labels))


def tickets(count, kinds=3, seed=0):
    topics = drawn(count, kinds, seed)
    return stream(strings(memos(topics, seed)), topics)


def trained(batch, **options):
    operator = Operator(OperatorConfig(**options))
    list(play(operator, [batch]))
    return operator


@pytest.mark.parametrize("learner", ["auto", "randpg", "hypernetwork", "feature-samples"])
def test_every_classifier_learns_sentences(learner):
    assert played(tickets(700), learner).accuracy(300) > 0.95


def test_text_counts_together_with_a_number():
    topics, amounts = drawn(1500, 2), np.random.default_rng(1).normal(size=(1500, 2))
    labels = [f"{topic} {amount > 0}" for topic, amount in zip(topics, amounts[:, 0], strict=True)]
    assert played(stream(strings(memos(topics), amounts), labels), "auto").accuracy(700) > 0.93


def test_a_script_without_spaces_is_found_and_learned():
    rng, labels = np.random.default_rng(0), drawn(600, 2)
    filler = [chr(0x4E00 + code) for code in range(300)]
    keys = {"bill": "退款", "ship": "快递"}
    texts = ["".join([*rng.choice(filler, 6), keys[label], *rng.choice(filler, 6)]) for label in labels]
    assert Encoder(strings(texts, np.zeros((600, 1)))).texts == ("memo",)
    assert played(stream(strings(texts), labels), "auto").accuracy(200) > 0.95


def test_short_strings_are_learned_from_their_characters():
    rng, labels = np.random.default_rng(0), drawn(600, 2)
    names = [
        "".join(rng.choice(FILLER, 3) if label == "bill" else rng.choice(list("abcdefgxyz0123"), 12)) + ".org"
        for label in labels
    ]
    assert played(stream(strings(names), labels), "auto").accuracy(200) > 0.95


def test_late_labels_are_learned():
    assert played(tickets(1000), "auto", delay=250).accuracy(600) > 0.95


def test_a_class_that_comes_late_is_learned_and_the_others_are_kept():
    topics = drawn(900, 2) + drawn(500, 4)
    assert played(stream(strings(memos(topics)), topics), "auto").accuracy(1200) > 0.95


def test_words_that_change_their_meaning_are_learned_anew():
    topics = drawn(2400, 2)
    labels = topics[:1500] + [{"bill": "ship", "ship": "bill"}[topic] for topic in topics[1500:]]
    result = played(stream(strings(memos(topics)), labels), "auto")
    assert result.accuracy(1800) > 0.95
    assert [row for row in result.alarms if row <= 1500] == []


def test_a_restored_operator_goes_on_alike():
    batch = tickets(900)
    operator = trained(batch[:500])
    twin = state.loads(state.dumps(operator))
    said = [[output.confidences for _, output in play(each, [batch[500:]])] for each in (operator, twin)]
    assert said[0] == said[1]
    assert state.dumps(operator) == state.dumps(twin)


def test_forgetting_leaves_nothing_of_the_rows_that_went():
    batch = tickets(400, 2)
    wrong = stream(strings(["zebra crossing ahead of us"] * 100), ["bill"] * 100)
    model = trained(Batch.join([batch[:100], wrong, batch[100:]])).model
    clean = trained(Batch.join([batch[:100], batch])).model
    assert not np.allclose(model.encode(wrong.rows), clean.encode(wrong.rows), atol=0.1)
    model.forget(200), clean.forget(200)
    assert np.array_equal(model.encode(wrong.rows), clean.encode(wrong.rows))


def test_thousands_of_codes_in_many_classes_are_learned_at_first_sight():
    batch = text_streams.codes(2000, 20, 2000)
    codes = batch.rows.categories[:, 0]
    is_known = np.isin(codes[1900:], codes[:1900])
    assert played(batch, "auto").right[1900:][is_known].mean() > 0.95


def test_a_rows_columns_never_hold_its_own_target():
    rng = np.random.default_rng(0)
    rows, y = strings([f"k{code}" for code in rng.integers(10**9, size=1000)]), np.arange(1000) // 500
    model = ClassModel(SparseFields.find(rows), y)
    assert abs((model.replay(rows, y).argmax(axis=1) == y).mean() - 0.5) < 0.06


def test_codes_outlive_a_refit_that_no_longer_has_their_rows():
    batch = text_streams.codes(300, 3, 1500)
    model = trained(batch).model
    before = model.sparse.columns(batch.rows)
    rows, y = model.newest_labelled(200)
    model.refit_labelled(rows, y, 0)
    assert np.array_equal(model.sparse.columns(batch.rows), before)


def test_a_number_is_estimated_from_codes_at_any_scale():
    rng = np.random.default_rng(0)
    codes = rng.integers(300, size=3000)
    rows, y = strings([f"m{code}" for code in codes]), 1e-6 * rng.normal(size=300)[codes]
    estimates = NumberModel(SparseFields.find(rows), y).learn(rows, y)
    assert np.corrcoef(estimates[2000:, 0], y[2000:])[0, 1] > 0.95


@pytest.mark.parametrize("spelling", ["numbers", "gaps", "booleans"])
def test_sparse_flags_are_learned_however_they_are_spelled(spelling):
    batch = text_streams.generated_flags(2, 0.8, rows=500)
    names, flags = batch.rows.number_names, batch.rows.numbers
    if spelling == "booleans":
        rows = Rows((), flags[:, :0], names, np.where(flags > 0, "true", "false").astype(object))
    else:
        rows = Rows.from_numbers(np.where(flags > 0, 1, np.nan if spelling == "gaps" else 0))
    assert played(stream(rows, batch.labels), "randpg").accuracy(300) > 0.85


def test_an_ordinary_table_has_no_sparse_model():
    rng = np.random.default_rng(0)
    for count in (100, 5000):
        rows = strings([f"value {code}" for code in rng.integers(64, size=count)], rng.random((count, 300)))
        assert SparseFields.find(rows) is None


def test_a_field_declared_to_be_text_is_text_at_once():
    operator = trained(stream(strings(["refund", "parcel"] * 300), ["bill", "ship"] * 300))
    assert operator.model.sparse is None
    list(play(operator, [stream(strings(["refund", "parcel"] * 50, declared=True), ["bill", "ship"] * 50)]))
    assert operator.model.infer(strings(["Refunded", "parcels"], declared=True)).choice.tolist() == [0, 1]


def test_a_request_names_the_words_that_weighed():
    operator = Operator(OperatorConfig(label_budget=0.3))
    outputs = [output for _, output in play(operator, [tickets(1500)], all_labels=False)]
    requests = [request for output in outputs[-5:] for request in output.requests]
    named = [request.words["memo"][0] in TOPICS[request.prediction] for request in requests if request.words]
    assert sum(named) > 0.9 * len(requests) > 20
    assert all(request.features == ["memo"] for request in requests)


@pytest.mark.parametrize("learner", ["dvfa", "anomaly"])
def test_sentences_change_nothing_without_labels(learner):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 2)) + 10 * rng.integers(3, size=(600, 1))
    texts = rng.choice(memos(drawn(300)), 600).tolist()
    said = [
        [out.confidences for _, out in play(Operator(OperatorConfig(learner=learner)), [batch])]
        for batch in (
            Batch.of(rows, range(600)) for rows in (Rows.from_numbers(points), strings(texts, points))
        )
    ]
    assert said[0] == said[1]


def test_a_long_category_keeps_its_column():
    values = ["x" * 200 + end for end in "ab"] * 10
    encoder = Encoder(strings(values))
    assert max(map(len, encoder.value_columns["memo"])) == 64
    assert encoder.transform(strings(values[:2])).argmax(axis=1).tolist() == [0, 1]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.text(st.characters()) | st.just("a " * 9000), min_size=1, max_size=5))
def test_any_text_gives_bounded_tokens_that_ignore_the_other_rows(values):
    fields = SparseFields({"memo": False}, (), (), 1.0)
    hashes, weights, bounds = fields.tokens(strings(values))
    assert bounds[-1] <= len(hashes)
    assert np.diff(bounds).max() <= 5 * limits.TEXT_LENGTH + 15
    assert np.isfinite(weights[: bounds[-1]]).all()
    alone = fields.tokens(strings(values[-1:]))
    assert hashes[bounds[-2] : bounds[-1]].tolist() == alone.hashes[: alone.bounds[-1]].tolist()


def test_a_rare_kind_of_message_is_asked_about_before_any_label_shows_it():
    texts = [f"disk {number % 97} is healthy and idle today" for number in range(1500)]
    texts[1234] = "kernel panic: unable to mount root"
    operator = Operator(OperatorConfig(label_budget=0.03))
    outputs = play(operator, [stream(strings(texts), ["ok"] * 1500)], all_labels=False)
    assert {request.id: request.reason for _, output in outputs for request in output.requests}[
        1234
    ] == "novel"
