"""The hypernetwork: its kernels against plain references, its rules, and its accuracy."""

import re

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from benchmarks.reproduce.hypernetwork import error, read
from driftmill.learners import Hypernetwork
from driftmill.learners.hypernetwork import kernels
from driftmill.learners.hypernetwork.edges import Edges, Voters
from driftmill.learners.hypernetwork.evolution import Evolution
from driftmill.learners.hypernetwork.levels import even_cuts, rank_cuts, variable_chances
from driftmill.learners.hypernetwork.projection import similarity_gradient
from tests import shared_data
from tests.learners.harness import batch_of, blobs, operator_for, outputs, restored, score, shared_accuracy


def evolution_of(rows):
    rng = np.random.default_rng(0)
    levels = rng.integers(kernels.LEVELS, size=(rows, 12)).astype(np.int8)
    return Evolution(levels, (levels[:, 0] // 7).astype(np.int64), 300, 0.3, rng)


def plain_misses(levels, edges):
    """For each edge and row, how many vertices disagree."""
    return np.array(
        [
            (np.abs(levels - levels[source])[:, variables[variables >= 0]] > kernels.REACH).sum(axis=1)
            for source, variables in zip(edges.sources, edges.variables, strict=True)
        ]
    )


@pytest.mark.parametrize("rows", [50, 64, 129])
@pytest.mark.parametrize("misses", [0, 1, 2])
def test_matching_equals_the_plain_reference(rows, misses):
    evolution = evolution_of(rows)
    edges = evolution.breed(Edges.none(), 100)
    matches = kernels.match(
        evolution.agreeing, rows, edges.variables, evolution._vertex_levels(edges), misses
    )
    bits = np.unpackbits(matches.view(np.uint8), axis=1, bitorder="little")
    assert np.array_equal(bits[:, :rows], plain_misses(evolution.levels, edges) <= misses)
    assert not bits[:, rows:].any()


def test_weights_votes_and_credits_equal_the_plain_reference():
    evolution = evolution_of(200)
    edges, y = evolution.breed(Edges.none(), 300), evolution.y
    labels, matched = y[edges.sources], plain_misses(evolution.levels, edges) == 0
    correct = matched & (labels[:, None] == y)
    right, wrong = correct.sum(axis=1), (matched & ~correct).sum(axis=1)
    weights = np.maximum(0.3 * right - 0.7 * wrong + 0.01 / edges.degrees(), 0) / (right + wrong + 5)
    for label in range(3):
        weights[labels == label] /= (weights * right)[labels == label].sum() / (y == label).sum()
    true_votes = weights @ correct

    generation = evolution.judge(edges)
    assert np.allclose(generation.weights, weights)
    assert np.allclose(evolution.credits(generation), weights * (correct @ (1 / (true_votes + 1e-300))))
    votes = (matched.T * weights) @ np.eye(3)[labels]
    assert np.allclose(evolution.voters(generation).votes(evolution.levels), votes)


def test_evolution_raises_fitness_within_its_size_limits():
    first, last = (evolution_of(500).run(Edges.none(), generations) for generations in (0, 10))
    assert last.fitness > first.fitness + 0.1
    assert 150 <= len(last.edges) <= 600


def test_a_row_that_no_edge_matches_gets_a_weaker_answer_then_the_majority():
    one = np.ones(1, np.int64)
    variables, levels = np.array([[0, 1, 2]], np.int32), np.zeros((1, 3), np.int8)
    voters = Voters(variables, levels, one, np.ones(1), one, one, shares=np.array([0.8, 0.2]))
    proba = voters.probabilities(19 * np.tri(4, 3, -1, np.int8))[:, 1]
    assert proba[0] > proba[1] > proba[2] > 0.5
    assert proba[3] == 0.2


def test_variables_are_distinct_and_drawn_by_their_chances():
    chances, rng = np.array([0.6, 0.25, 0.1, 0.05]), np.random.default_rng(0)
    drawn = kernels.draw_variables(chances, np.full(5000, 4), rng.random((5000, 5)))
    assert (np.sort(drawn, axis=1) == [-1, 0, 1, 2, 3]).all()
    assert np.allclose(np.bincount(drawn[:, 0]) / 5000, chances, atol=0.02)


def test_an_informative_variable_has_the_best_chance():
    evolution = evolution_of(500)
    assert variable_chances(evolution.levels, evolution.y, 3)[0] > 0.5


def test_levels_follow_ranks_or_the_range():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=333), rng.poisson(0.5, 333), np.ones(333)]).astype(np.float32)
    by_rank = np.floor(20 * (rankdata(values, axis=0) - 0.5) / 333)
    assert np.array_equal(kernels.to_levels(values, rank_cuts(values)), by_rank)
    spread = values[:, :1].copy()
    by_range = np.minimum(np.floor(20 * (spread - spread.min()) / np.ptp(spread)), 19)
    assert np.array_equal(kernels.to_levels(spread, even_cuts(spread)), by_range)


def test_the_similarity_gradient_equals_finite_differences():
    rng = np.random.default_rng(0)
    points, y = rng.normal(0, 0.4, (12, 3)), rng.integers(3, size=12)

    def loss(points):
        actual, target = (np.exp(-cdist(p, p, "sqeuclidean") / 0.5) for p in (points, np.eye(3)[y]))
        importance = np.where(y[:, None] == y, 1, 0.5)
        return (importance * (actual - target) ** 2).sum() / (2 * importance.sum())

    steps = 1e-6 * np.eye(36).reshape(36, 12, 3)
    numeric = [(loss(points + step) - loss(points - step)) / 2e-6 for step in steps]
    assert np.allclose(similarity_gradient(points, y).ravel(), numeric, atol=1e-8)


def test_raw_mode_learns_and_restores_exactly():
    original = operator_for("hypernetwork", mode="raw", buffer=600)
    assert score(original, batch_of(*blobs(1250))) > 0.95
    copy, more = restored(original), batch_of(*blobs(600, seed=1))
    assert [o.confidences for o in outputs(copy, more)] == [o.confidences for o in outputs(original, more)]


@pytest.mark.parametrize("mode", ["projected", "raw"])
def test_a_class_that_left_the_buffer_is_no_longer_predicted(mode):
    learner = Hypernetwork(mode, buffer=300).fit(*blobs(3000, [0, 1]))
    x, y = blobs(400, [1, 2])
    assert learner.partial_fit(x, y).score(x, y) > 0.95
    assert not learner.predict_proba(blobs(50, [0])[0])[:, 0].any()


def test_rules_name_fields_in_raw_units_and_tell_the_truth():
    rng = np.random.default_rng(0)
    size, port = np.round(rng.lognormal(8, 2, 1500)), rng.integers(1000, size=1500)
    proto = rng.choice(["tcp", "udp"], 1500)
    labels = np.where((size > 3000) & (proto == "udp"), "flood", "normal")
    operator = operator_for("hypernetwork", mode="raw")
    outputs(operator, batch_of(np.column_stack([size, port]), labels, ["size", "port"], proto=proto.tolist()))
    rules = operator.task.describe(operator.model)["rules"][:6]
    assert len(set(rules)) == 6
    assert any("then flood" in rule and "size" in rule and "proto" in rule for rule in rules)
    for rule in rules:
        conditions, label = re.fullmatch(r"if (.+) then (\w+) \(right on \d+ of \d+ rows\)", rule).groups()
        test = re.sub(r" is (\w+)", r" == '\1'", conditions).replace(" = ", " == ")
        rows = zip(size, port, proto, strict=True)
        covered = [eval(test, dict(zip(("size", "port", "proto"), row, strict=True))) for row in rows]
        assert np.mean(labels[covered] == label) > 0.9, rule


def test_only_a_trained_raw_model_has_rules():
    assert Hypernetwork("raw").rules() == Hypernetwork().fit(*blobs(50)).rules() == []


@pytest.mark.parametrize(("table", "most"), [("optdigits", 0.03), ("penbased", 0.02)])
def test_error_on_public_tables_with_clean_and_noisy_labels(table, most):
    assert 1 - shared_accuracy(operator_for("hypernetwork"), table) <= most
    x, y = read(table, shared_data.table(table).parent)
    clean, noisy = (error(Hypernetwork(), x, y, seed=0, noise=noise, rows=5500) for noise in (0, 0.3))
    assert noisy <= clean + 0.03
