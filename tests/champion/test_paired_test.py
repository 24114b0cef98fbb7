"""The sequential test, on losses whose truth is known."""

import numpy as np
import pytest

from driftmill.champion.paired_test import FALSE_PROMOTION_CHANCE, LOSS_RATIO, PairedTest


def rows_until_sure(losses, look_every=50):
    test = PairedTest()
    for start in range(0, len(losses), look_every):
        test.add(losses[start : start + look_every])
        if test.evidence(1) >= 1:
            return test.rows
    return None


def errors(seed, rows, champion, challenger):
    return (np.random.default_rng(seed).random((rows, 2)) < [champion, challenger]).astype(float)


def test_a_better_challenger_is_found_and_a_worse_one_is_not():
    for seed in range(5):
        assert rows_until_sure(errors(seed, 4000, 0.2, 0.1))
        assert rows_until_sure(errors(seed, 4000, 0.1, 0.2)) is None


@pytest.mark.parametrize("run", [1, 25])
def test_looking_again_and_again_does_not_promote_an_equal(run):
    """A z-test at the same level, looked at as often, does. Errors come singly or in runs."""
    ours = naive = 0
    for seed in range(100):
        losses = np.repeat(errors(seed, 3000 // run, 0.2, 0.2), run, axis=0)
        ours += rows_until_sure(losses, 100) is not None
        gains = losses[:, 0] - losses[:, 1]
        naive += (gains.cumsum() > 2.33 * np.sqrt((gains**2).cumsum()))[100::100].any()
    assert ours <= 100 * FALSE_PROMOTION_CHANCE < naive


def test_a_challenger_on_the_very_margin_is_not_promoted():
    sure = [rows_until_sure(errors(seed, 50_000, 0.3, 0.3 * LOSS_RATIO), 2500) for seed in range(40)]
    assert not any(sure)


def test_a_long_run_of_defeats_does_not_bury_a_later_lead():
    losses = np.vstack([errors(0, 100_000, 0.1, 0.3), errors(1, 6000, 0.3, 0.1)])
    assert 100_000 < rows_until_sure(losses, 1000) <= 104_000


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e12])
def test_losses_may_be_numbers_of_any_size(unit):
    losses = np.abs(np.random.default_rng(0).standard_t(3, (10_000, 2))) * unit
    assert rows_until_sure(losses * [1, 0.6], 500)
    assert rows_until_sure(losses, 500) is None


def test_winning_most_rows_does_not_make_up_for_a_few_disasters():
    rng = np.random.default_rng(0)
    losses = np.column_stack([np.ones(50_000), np.where(rng.random(50_000) < 0.01, 100, 0.5)])
    assert rows_until_sure(losses, 500) is None


def test_how_the_rows_are_cut_up_changes_nothing():
    losses, whole, parts = errors(0, 1234, 0.2, 0.12), PairedTest(), PairedTest()
    whole.add(losses)
    for part in np.array_split(losses, 37):
        parts.add(part)
    assert 0 < whole.evidence(1) == pytest.approx(parts.evidence(1))
    assert whole.comparison(1).wins == parts.comparison(1).wins == (losses[:, 1] < losses[:, 0]).sum()
