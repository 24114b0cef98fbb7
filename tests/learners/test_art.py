"""Fuzzy ART and DVFA: the published algorithm, and what is added for streams."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score

from driftmill.errors import UserError
from driftmill.learners import DVFA, FuzzyART
from driftmill.learners.art import notifier as herald
from driftmill.learners.art.numbering import inherit
from driftmill.learners.registry import make_learner
from tests import shared_data
from tests.learners.harness import batch_of, blobs, operator_for, outputs, predictions

CENTRES = np.array([[0, 0], [20, 0], [0, 20], [20, 20], [300, -300]])


def spots(count, which, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(which, count)
    return CENTRES[y] + rng.standard_normal((count, 2)), y


def plain_dvfa(x, upper, lower, search, merge, beta):
    boxes, owners, labels, founded = [], [], [], 0
    for row in x:
        coded = np.concatenate([row, 1 - row])
        overlaps = [np.minimum(coded, box).sum() for box in boxes]
        matches = [overlap / len(row) for overlap in overlaps]
        order = sorted(range(len(boxes)), key=lambda j: -overlaps[j] / (0.001 + boxes[j].sum()))
        tried = [j for j in (order[:1] if search == "winner" else order) if matches[j] >= lower]
        if search == "resonance":
            tried = [j for j in tried if matches[j] >= upper] or tried
        cluster = owners[tried[0]] if tried else founded
        founded += not tried
        if merge and tried:
            united = {owner for owner, match in zip(owners, matches, strict=True) if match >= lower}
            owners, labels = ([cluster if c in united else c for c in old] for old in (owners, labels))
        if tried and matches[tried[0]] >= upper:
            boxes[tried[0]] = beta * np.minimum(coded, boxes[tried[0]]) + (1 - beta) * boxes[tried[0]]
        else:
            boxes.append(coded)
            owners.append(cluster)
        labels.append(cluster)
    return labels, np.array(boxes)


def notices(said, kind):
    return [event.detail for output in said for event in output.drifts if event.kind == kind]


def clusters_of(operator, x):
    return operator.model.infer(batch_of(x, None).rows).choice


FOUR_BOXES = [(0.95, 0.05), (0.15, 0.55), (0.6, 0.4), (0.5, 0.5)]


@pytest.mark.parametrize(
    ("search", "labels", "weights"),
    [
        ("winner", [0, 1, 1, 2, 1], FOUR_BOXES),
        ("full", [0, 1, 1, 0, 1], FOUR_BOXES),
        ("resonance", [0, 1, 1, 0, 0], [(0.95, 0.05), (0.15, 0.55), (0.5, 0.4)]),
    ],
)
def test_five_points_tell_the_search_orders_apart(search, labels, weights):
    x = np.array([[0.95], [0.15], [0.45], [0.60], [0.50]])
    whole, stepwise = (DVFA(0.68, 0.58, search, rescale=False) for _ in range(2))
    assert whole.fit_predict(x).tolist() == labels
    assert [stepwise.partial_fit([row]).labels_[0] for row in x] == labels
    assert np.allclose(whole.weights_, weights)


@pytest.mark.parametrize("beta", [1.0, 0.4])
@pytest.mark.parametrize("merge", [False, True])
@pytest.mark.parametrize("search", ["winner", "full", "resonance"])
def test_the_kernel_equals_a_plain_loop(search, merge, beta):
    x = np.random.default_rng(0).random((150, 3))
    labels, boxes = plain_dvfa(x, 0.94, 0.91, search, merge, beta)
    model = DVFA(0.94, 0.91, search, merge, beta=beta, rescale=False).fit(x)
    assert 1 < len(set(labels)) < len(boxes) < len(x)
    assert adjusted_rand_score(labels, model.labels_) == 1
    assert np.allclose(model.weights_, boxes)


@pytest.mark.parametrize("columns", [2, 7])
def test_labels_equal_those_of_artlib(columns):
    artlib = pytest.importorskip("artlib")
    x, fresh = np.split(np.random.default_rng(columns).random((250, columns)), [200])
    upper, lower = (0.94, 0.9) if columns == 2 else (0.85, 0.8)
    pairs = [
        (artlib.FuzzyART(upper, 0.001, 1.0), FuzzyART(upper, rescale=False)),
        (
            artlib.DualVigilanceART(artlib.FuzzyART(upper, 0.001, 1.0), lower),
            DVFA(upper, lower, "full", rescale=False),
        ),
    ]
    for theirs, ours in pairs:
        assert ours.fit_predict(x).tolist() == theirs.fit(np.hstack([x, 1 - x])).labels_.tolist()
        assert ours.predict(fresh).tolist() == theirs.predict(np.hstack([fresh, 1 - fresh])).tolist()


def test_merging_joins_a_ring_seen_in_any_order():
    x, y = make_circles(1000, noise=0.02, factor=0.4, random_state=0)
    assert adjusted_rand_score(y, DVFA(0.96, 0.92, merge=True).fit_predict(x)) == 1
    assert adjusted_rand_score(y, DVFA().fit_predict(x)) == 1
    assert adjusted_rand_score(y, DVFA(0.96, 0.92).fit_predict(x)) < 0.5


@pytest.mark.parametrize("name", ["dvfa", "fuzzy-art"])
@pytest.mark.parametrize("rows", [700, 6000], ids=["young", "settled"])
def test_clusters_keep_their_numbers_when_the_encoding_changes(name, rows):
    operator = operator_for(name)
    x, y = spots(rows, [0, 1, 2])
    before = predictions(operator, batch_of(x, y))
    version = operator.model.encoding_version
    x, later = spots(1500, [0, 1, 2], seed=1)
    after = predictions(operator, batch_of(x, later, site=["north"] * len(x)))
    assert operator.model.encoding_version > version
    pairs = set(zip(y[-300:], before[-300:], strict=True))
    assert set(zip(later, after, strict=True)) == pairs
    assert len({cluster for _, cluster in pairs}) == len(pairs) == 3


def test_a_cluster_keeps_its_number_through_a_long_absence():
    operator = operator_for("dvfa", chunk=500)
    x, y = spots(5000, [0, 1, 2])
    outputs(operator, batch_of(x, y))
    before = clusters_of(operator, CENTRES[:3])
    x, y = spots(12_000, [0, 1], seed=1)
    outputs(operator, batch_of(x, y)[:11_000])
    outputs(operator, batch_of(x, y, site=["north"] * len(x))[11_000:])
    assert clusters_of(operator, CENTRES[:3]).tolist() == before.tolist()


@pytest.mark.parametrize("newcomer", [3, 4], ids=["in-range", "far-out"])
def test_a_new_cluster_is_novel_and_then_announced(newcomer):
    operator = operator_for("dvfa")
    outputs(operator, batch_of(*spots(5000, [0, 1, 2])))
    x, y = spots(100, [0, newcomer], seed=1)
    said = outputs(operator, batch_of(x, y))
    assert (np.array(said[0].confidences) == 0).tolist() == (y == newcomer).tolist()
    number = clusters_of(operator, CENTRES[[newcomer]])[0]
    (detail,) = notices(said, "new-cluster")
    assert (detail["clusters"], detail["rows"]) == ([number], [(y == newcomer).sum()])
    assert y[detail["profiles"][0]["examples"]].tolist() == [newcomer] * 5


def test_a_merge_is_announced_and_the_larger_cluster_keeps_its_number():
    operator = operator_for("dvfa", 10, upper_vigilance=0.95, lower_vigilance=0.8, merge=True, rescale=False)
    x = np.array([0.2] * 3 + [0.5] * 7 + [0.35] * 10)[:, None]
    said = outputs(operator, batch_of(x, [None] * 20))
    assert notices(said, "merged-cluster") == [{"merges": [{"from": 0, "into": 1}], "count": 1}]
    assert clusters_of(operator, [[0.2]]) == [1]


def test_churn_keeps_categories_and_notices_bounded():
    settings = {"upper_vigilance": 0.999, "lower_vigilance": 0.999, "max_categories": 20, "rescale": False}
    operator = operator_for("dvfa", 10, **settings)
    x = np.repeat(np.random.default_rng(0).random((300, 3)), 10, axis=0)
    said = outputs(operator, batch_of(x, [None] * len(x)))
    assert len(operator.learner.weights_) == 20
    assert herald.BURST < len(notices(said, "new-cluster")) <= herald.BURST + len(x) / herald.ROWS_A_NOTICE


def test_outliers_do_not_displace_a_busy_category():
    model = FuzzyART(0.99, max_categories=10, rescale=False).fit(np.full((500, 4), 0.5))
    model.partial_fit(np.random.default_rng(0).random((200, 4)))
    assert model.predict(np.full((1, 4), 0.5)) == [0]


def test_numbers_pass_to_the_closest_heir():
    old, new = np.array([7, 7, 7, 4, 4, 9, -1]), np.array([0, 0, 1, 2, 2, 2, 3])
    numbers, merges = inherit(old, new, unused=10)
    assert (numbers.tolist(), merges.tolist()) == ([7, 10, 4, 11], [[9, 4]])


def test_the_units_of_the_fields_do_not_matter():
    x, _ = blobs(600)
    scaled = x * np.geomspace(1e-4, 1e6, x.shape[1])
    assert adjusted_rand_score(DVFA().fit_predict(x), DVFA().fit_predict(scaled)) == 1


def test_higher_vigilance_makes_more_clusters():
    x, _ = blobs(300)
    assert all(a < b for a, b in pairwise(FuzzyART(v).fit(x).n_clusters_ for v in (0.3, 0.7, 0.9)))


@pytest.mark.parametrize("hazard", ["unequal", "noise columns", "noise categories", "many columns"])
def test_untuned_dvfa_finds_blobs_despite(hazard):
    rng = np.random.default_rng(5)
    y = rng.choice(4, 1500, p=[0.7, 0.2, 0.06, 0.04] if hazard == "unequal" else None)
    columns, spread = (150, 0.6) if hazard == "many columns" else (8, 4)
    x = spread * rng.standard_normal((4, columns))[y] + rng.standard_normal((len(y), columns))
    x = np.hstack([x, rng.random((len(y), 30 * (hazard == "noise columns")))])
    words = {name: rng.choice(list("abc"), len(y)).tolist() for name in "pq" if hazard == "noise categories"}
    said = predictions(operator_for("dvfa"), batch_of(x, y, **words))
    assert adjusted_rand_score(y[500:], said[500:]) >= 0.9


@pytest.mark.parametrize("distinct", [1, 2, 3])
def test_repeats_of_a_few_rows_are_as_many_clusters(distinct):
    y = np.arange(90) % distinct
    assert adjusted_rand_score(y, DVFA().fit_predict(np.eye(6)[y])) == 1


def test_crossed_vigilances_are_refused():
    with pytest.raises(UserError, match="must not exceed"):
        make_learner("dvfa", {"upper_vigilance": 0.5, "lower_vigilance": 0.6})


def test_untuned_dvfa_finds_pen_digits():
    table = pd.read_csv(shared_data.table("penbased")).sample(frac=1, random_state=0)
    y = table.pop("class").to_numpy()
    said = predictions(operator_for("dvfa"), batch_of(table.to_numpy(), y))
    assert adjusted_rand_score(y[100:], said[100:]) >= 0.5
