"""What the anomaly learner finds with no labels."""

import numpy as np
import pytest

from driftmill import state
from driftmill.config import OperatorConfig
from driftmill.entries import Records
from driftmill.operator import Operator
from driftmill.rows import SURPRISE, USUAL
from tests.anomaly.odd_streams import planted, run, with_kind
from tests.learners.harness import batch_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
OUT = np.array([6.0, 6, 0, 0, 0, 0])


def with_holes(x):
    return np.where((np.random.default_rng(2).random(x.shape) < 0.15) & (abs(x) < 8), np.nan, x)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x,
        with_holes,
        lambda x: np.hstack([x, np.zeros((len(x), 20)), np.full((len(x), 3), np.nan)]),
        lambda x: np.hstack([x, *[x[:, :1]] * 30]),
        lambda x: x * 10.0 ** np.array([-200, -9, 0, 3, 12, 300]),
        lambda x: x + 1.7e9,
        lambda x: np.round(x),
    ],
    ids=["plain", "missing", "constant", "duplicated", "scales", "offset", "whole"],
)
def test_outliers_are_found_in_an_awkward_table(spoil):
    x, y = planted(2500)
    assert run(spoil(x)).auc(y) > 0.99


def test_one_far_field_among_hundreds_is_found_and_named():
    x, y = planted(1500, columns=300, share=0.01)
    result = run(x)
    assert result.auc(y) > 0.99
    for row in np.flatnonzero(y & result.flags):
        assert result.because[row][0]["field"] == f"x{abs(x[row]).argmax()}"


def test_ordinary_values_in_an_odd_combination_are_found():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(3000, 4)), rng.random(3000) < 0.01
    x[:, 1] = x[:, 0] + 0.1 * x[:, 1]
    x[y, :2] = [1.1, -1.1]
    assert run(x).auc(y) > 0.95


def test_reasons_are_in_the_records_own_units():
    rng = np.random.default_rng(0)
    x = rng.normal([1500, 40, 0], [100, 3, 1], (2000, 3)).round()
    proto, uid = rng.choice(["tcp", "udp"], 2000, p=[0.8, 0.2]), [f"C{row}" for row in range(2000)]
    x[1900, :2], proto[1910], x[1920, 1] = [90_000, 300], "gre", np.nan
    result = run(x, names=["bytes", "ttl", "noise"], words={"proto": proto.tolist(), "uid": uid})
    assert result.because[1900] == [
        {"field": "bytes", "value": 90_000, "usual": pytest.approx(1500, abs=15)},
        {"field": "ttl", "value": 300, "usual": 40},
    ]
    assert result.because[1910][0] == {"field": "proto", "value": "gre", "usual": "tcp"}
    assert result.because[1920][0] == {"field": "ttl", "value": None, "usual": 40}
    assert [bool(reasons) for reasons in result.because] == result.flags.tolist()


def test_scores_start_after_the_warm_up_and_have_no_ties_at_the_top():
    x, _ = planted(1000, share=0)
    x[900:910, 0] = 10.0 ** np.arange(2, 302, 30)
    scores = run(x).scores
    assert np.isnan(scores[:200]).all()
    assert ((scores[200:] > 0) & (scores[200:] < 1)).all()
    assert (np.diff(scores[900:910]) > 0).all()


@pytest.mark.parametrize("x", [np.empty((900, 0)), np.ones((900, 3)), np.full((900, 2), np.nan)])
def test_rows_that_cannot_differ_are_scored_and_never_flagged(x):
    result = run(x)
    assert np.isfinite(result.scores[200:]).all()
    assert not result.flags.any()


@pytest.mark.parametrize(
    ("settings", "share"), [({}, 0.01), ({"share": 0.2}, 0.2), ({"alerts_per_hour": 18_000}, 0.005)]
)
def test_the_wanted_share_of_a_steady_stream_is_flagged(settings, share):
    # Offline, an hour is 3.6 million rows.
    assert run(planted(10_000, share=0)[0], **settings).flags[2000:].mean() == pytest.approx(share, rel=0.4)


@pytest.mark.parametrize("share", [0.03, 0.3, 0.8])
def test_a_lasting_attack_stays_flagged(share):
    x, _ = planted(20_000, share=0)
    attack = with_kind(x, share, 3000, OUT)
    result = run(x)
    assert result.flags[-3000:][attack[-3000:]].mean() > 0.9
    assert result.flags[-3000:][~attack[-3000:]].mean() < 0.03


def test_a_surge_is_learned_once_it_has_outlasted_the_hold():
    x, _ = planted(14_000, share=0)
    with_kind(x, 0.3, 3000, OUT)
    assert run(x, hold_hours=2 / 3600).flags[-2000:].mean() < 0.03


@pytest.mark.parametrize("drift", ["jump", "small-jump", "ramp", "spread", "one-mode"])
def test_drift_is_followed(drift):
    x, y = planted(11_000, share=0.005)
    if drift == "ramp":
        x += np.linspace(0, 12, len(x))[:, None]
    elif drift == "spread":
        x[4000:] *= 3
    elif drift == "one-mode":
        mode = with_kind(x, 0.4, 0, -OUT)
        x[4000:][mode[4000:]] += 2 * OUT
    else:
        x[4000:] += 20 if drift == "jump" else 1.5
    result = run(x)
    assert result.flags[-3000:].mean() < 0.04
    assert result.auc(y, -3000) > 0.97


def test_a_clock_or_a_counter_makes_no_row_odd():
    x, y = planted(5000)
    result = run(np.column_stack([x, np.arange(5000) // 40, -(np.arange(5000.0) ** 2)]))
    assert result.auc(y) > 0.99
    assert result.flags.mean() < 0.02
    assert not {"x6", "x7"} & {each["field"] for reasons in result.because for each in reasons or ()}


def test_a_context_surprise_leads_the_score_and_the_reasons():
    x, _ = planted(2000, columns=30, share=0)
    context = np.tile([2.0, 2.0, 0.0], (2000, 1))
    context[1500:1900] = [250, 2, 30]
    names = [*(f"x{column}" for column in range(30)), "peers", "peers" + USUAL, "peers" + SURPRISE]
    result = run(np.hstack([x, context]), names=names)
    assert result.flags[1500:1900].all()
    assert result.because[1899][0] == {"field": "peers", "value": 250, "usual": 2}


def test_memory_levels_off():
    x, y = planted(5000, share=0.2)
    sizes = [
        len(state.dumps(run(x[:count], y[:count], 0.1, chunk=500).operator.model)) for count in (3500, 5000)
    ]
    assert sizes[1] < 1.2 * sizes[0]


def test_a_stream_that_keeps_changing_gets_near_its_share_and_a_far_burst_still_exceeds_it():
    x, _ = planted(20_000, share=0)
    x += np.repeat(np.random.default_rng(3).normal(size=(50, 6)).cumsum(axis=0) * 0.5, 400, axis=0)
    for field, start in enumerate(range(4000, 16_000, 4000), 1):
        x[start:, field] += 30
    x[19_000:19_600, 0] += 1e6
    flags = run(x).flags
    assert flags[3000:19_000].mean() < 0.07
    assert flags[19_000:19_600].all()


@pytest.mark.parametrize("chunk", [1, 100, 150, 1000, 5000])
def test_no_chunk_size_draws_out_the_warm_up(chunk):
    scores = run(planted(600)[0], chunk=chunk).scores
    assert np.isnan(scores[:200]).all()
    assert not np.isnan(scores[300:]).any()


def test_four_partitions_warm_up_on_500_rows_at_most():
    operator = Operator(OperatorConfig(learner="anomaly"), partitions=4)
    said = operator.step(Records(0.0, batch_of(planted(600)[0], None)))
    assert 0 < 4 * said.columns["score"].count(None) <= 500
