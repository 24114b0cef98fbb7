"""The encoding of raw rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import skew

from driftmill import state
from driftmill.model.encoder import MAX_VALUES, Encoder
from driftmill.rows import Rows

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@st.composite
def blocks(draw):
    count = draw(st.integers(1, 60))
    names, words = (tuple(draw(st.lists(st.sampled_from("abcd"), unique=True))) for _ in range(2))
    numbers = draw(arrays(float, (count, len(names)), elements=st.floats(allow_infinity=False)))
    values = draw(arrays(object, (count, len(words)), elements=st.sampled_from([None, "", "x", "é"])))
    return Rows(names, numbers, words, values)


def column(values):
    return Rows.from_numbers(np.reshape(values, (-1, 1)))


def encoded(values, fitted_on=None):
    return Encoder(column(values if fitted_on is None else fitted_on)).transform(column(values))[:, 0]


def words(values):
    return Rows((), np.empty((len(values), 0)), ("word",), np.array(values, object)[:, None])


@seeded
@given(blocks(), blocks())
def test_any_rows_become_a_bounded_matrix_row_by_row(fitted_on, rows):
    encoder = Encoder(fitted_on)
    x = encoder.transform(rows)
    assert (x.shape, x.dtype) == ((len(rows), len(encoder.names)), np.float32)
    assert np.abs(x).max() <= 12
    assert np.array_equal(encoder.transform(rows[-1:]), x[-1:])
    assert np.array_equal(state.loads(state.dumps(encoder)).transform(rows), x)


@seeded
@given(blocks())
def test_the_order_of_fields_changes_nothing(rows):
    turned = Rows(
        rows.number_names[::-1], rows.numbers[:, ::-1], rows.category_names[::-1], rows.categories[:, ::-1]
    )
    assert np.array_equal(Encoder(turned).transform(rows), Encoder(rows).transform(turned))


@seeded
@given(arrays(float, st.integers(1, 60), elements=st.floats(allow_nan=False, allow_infinity=False)))
def test_larger_numbers_stay_larger(values):
    assert (np.diff(encoded(np.sort(values))) >= 0).all()


def test_numbers_match_the_plain_formula():
    values = np.random.default_rng(0).uniform(50, 90, 500)
    trimmed = np.clip(values, *np.sort(values)[[1, -2]])
    assert encoded(values) == pytest.approx((values - trimmed.mean()) / trimmed.std(), abs=1e-5)


@pytest.mark.parametrize("unit", [1e-30, 1, -1e30])
def test_a_heavy_tail_is_logged_in_any_unit(unit):
    x = encoded(unit * np.random.default_rng(0).lognormal(0, 3, 2000))
    assert abs(skew(x)) < 1
    assert x.std() > 0.5


def test_noise_about_zero_is_not_split_by_the_log():
    values = np.random.default_rng(0).normal(size=2000)
    values[:240] += 12
    x = encoded(values)
    assert x[:240].mean() - x[240:].mean() > 5 * x[240:].std()


@pytest.mark.parametrize("wild", [1e300, -1e300, 2.0**63])
def test_a_few_wild_values_set_no_scale(wild):
    values = np.random.default_rng(0).normal(size=100)
    assert encoded(values, [*values, wild, wild, wild]) == pytest.approx(encoded(values))


def test_a_missing_number_is_the_mean_and_is_flagged_where_common():
    rows = column([1.0, 3.0, np.nan, np.nan])
    assert Encoder(rows).transform(rows).tolist() == [[-1, 0], [1, 0], [0, 2], [0, 2]]


def test_fields_are_in_reading_order():
    assert Encoder(Rows.from_numbers(np.eye(3), ["x10", "x2", "a"])).fields == ["a", "x2", "x10"]


def test_an_unseen_word_is_rare_and_an_absent_one_is_missing():
    encoder = Encoder(words(["tcp", "tcp", None]))
    hot = encoder.transform(words(["tcp", "icmp", None])).argmax(axis=1)
    assert [encoder.names[index] for index in hot] == ["word is tcp", "word is rare", "word is missing"]


def test_a_field_of_countless_words_gets_few_columns():
    assert Encoder(words([str(number) for number in range(5000)])).width == 1
    assert Encoder(words([str(number // 2) for number in range(5000)])).width == MAX_VALUES + 1
