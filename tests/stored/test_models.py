"""Release 0.1.0's snapshots and model files say what they said there. Never rewrite one to pass these."""

import json
from collections import Counter

import msgspec
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from driftmill import state
from driftmill.entries import Labels, Records
from driftmill.join.joiner import Joiner
from driftmill.models import load_model, load_state
from driftmill.wire.saved import pack, unpack
from tests.stored.samples import HERE, load, nodes
from tests.stored.stories import FOLDER, MODELS, STORIES

pytestmark = pytest.mark.usefixtures("plugin")

ROUNDING = 1e-3
"""Another processor rounds sums of float32 differently."""
AGREEMENT = 0.9
SLACK = 0.01
"""Two rows in 200. Learning may have improved since, so what is learned after loading need not be equal."""


def expected(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def assert_holds(now, then):
    """Equal, but for rounding and added fields."""
    if isinstance(then, dict):
        for key in then.keys() - {"basis"}:
            assert_holds(now[key], then[key])
    else:
        assert now == (pytest.approx(then, abs=ROUNDING) if isinstance(then, float) else then)


def assert_same_at_once(now, then):
    assert now["predictions"] == then["predictions"]
    assert now["confidences"] == pytest.approx(then["confidences"], abs=ROUNDING)
    assert_holds(now["status"], then["status"])


def as_classes(clusters, truth):
    """Each cluster as the commonest class among its rows."""
    pairs = Counter(zip(clusters, truth, strict=True)).most_common()
    commonest = dict(pair for pair, _ in reversed(pairs))
    return [commonest[cluster] for cluster in clusters]


def assert_as_good_later(now, then, story):
    truth = [story.label(row) for row in story.last_rows]
    new, old = now["later_predictions"], then["later_predictions"]
    if then["status"]["clusters"] is not None:
        assert adjusted_rand_score(truth, new) >= adjusted_rand_score(truth, old) - 5 * SLACK
        new, old = as_classes(new, truth), as_classes(old, truth)
    new, old = np.array(new), np.array(old)
    assert np.mean(new == old) >= AGREEMENT
    assert np.mean(new == truth) >= np.mean(old == truth) - SLACK - 1e-9
    for count in "predictions", "labels_learned", "labels_answered":
        assert now["later_counts"][count] == then["later_counts"][count], count
    assert now["later_requests"] == pytest.approx(then["later_requests"], rel=0.5)
    if "model-recalled" in then["events"]:
        assert "model-recalled" in now["events"]


@pytest.mark.parametrize("name", STORIES)
def test_an_operator_goes_on_as_it_did_in_the_release(name):
    story, then, operator = STORIES[name], expected(name), load(FOLDER / f"{name}.snapshot")
    stored_again = state.loads(state.dumps(operator))
    now = story.go_on(operator, then["awaited"])
    assert_same_at_once(now, then)
    assert_as_good_later(now, then, story)
    assert story.go_on(stored_again, then["awaited"]) == now


@pytest.mark.parametrize("name", MODELS)
def test_a_model_file_predicts_as_it_did_in_the_release(name):
    model, then = load_model(FOLDER / f"{name}.model"), expected(name)["model"]
    records = MODELS[name].records(MODELS[name].first_rows)
    assert model.predict(records) == then["predictions"]
    if "probabilities" in then:
        assert model.predict_proba(records) == [pytest.approx(p, abs=ROUNDING) for p in then["probabilities"]]


def test_a_rotated_class_table_would_be_noticed():
    saved = unpack((FOLDER / "elm.snapshot").read_bytes())
    tree = msgspec.msgpack.decode(saved.state())
    (table,) = (node[2] for node in nodes(tree) if node[:2] == ["object", "driftmill.ClassTable"])
    for names in table["labels"][1], table["index"][1][1]:
        names.append(names.pop(0))
    operator = load_state(unpack(pack(saved.description, msgspec.msgpack.encode(tree))))
    then = expected("elm")
    now = STORIES["elm"].go_on(operator, then["awaited"])
    assert not any(map(str.__eq__, now["predictions"], then["predictions"]))
    with pytest.raises(AssertionError):
        assert_same_at_once(now, then)


def test_an_operator_that_had_not_closed_its_first_chunk_learns_from_all_of_it():
    story, operator = STORIES["elm"], load(FOLDER / "untrained.snapshot")
    operator.step(Records(2.0, story.batch(range(60, 100), labelled=True)))
    assert operator.status().counts["labels_learned"] == 100
    predictions = operator.step(Records(3.0, story.batch(range(100, 200)))).predictions
    assert np.mean(np.array(predictions) == [story.label(row) for row in range(100, 200)]) > 0.85


def test_the_joiner_has_its_recent_rows_its_requested_rows_and_its_early_labels():
    story, joiner, asked = STORIES["elm"], load(FOLDER / "joiner.snapshot"), expected("joiner")["asked"][-1]
    assert isinstance(joiner, Joiner)
    joined = joiner.step(Labels(4.0, [198, asked, 199, 999], ["mail", "dns", "mail", "web"]), 20)
    batch = joined.labelled.batch
    assert (batch.ids.tolist(), batch.labels.tolist()) == ([198, asked], ["mail", "dns"])
    column = batch.rows.numbers[:, batch.rows.number_names.index("a")]
    assert column.tolist() == pytest.approx([record["a"] for record in story.records([198, asked])])
    assert joined.outcomes == {"joined": 2, "conflicting": 1, "early": 1}
    assert joiner.step(Records(5.0, story.batch([200])), 21).labelled.batch.labels.tolist() == ["dns"]


def test_every_class_that_the_release_could_store_has_a_sample():
    paths = [*FOLDER.glob("*.snapshot"), *FOLDER.glob("*.model")]
    states = [unpack(path.read_bytes()).state() for path in paths]
    states += [path.read_bytes().removeprefix(b"DML\1") for path in HERE.glob("v1/*.entry")]
    found = {node[1] for node in nodes(list(map(msgspec.msgpack.decode, states))) if node[:1] == ["object"]}
    # That one was only ever a local variable.
    assert set(expected("classes")) - found == {"driftmill.SeededClusters"}
