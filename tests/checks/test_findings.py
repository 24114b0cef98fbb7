"""Each kind of false score is named with its remedy, and honest tables draw no word."""

import numpy as np
import pytest

from driftmill.checks.profile import Profile
from driftmill.config import Fields
from driftmill.records.columns import build_batch
from driftmill.rows import objects

ROWS = 1200
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=(4, ROWS))
IS_BAD = RANDOM.random(ROWS) < 0.3
KIND = np.where(IS_BAD, RANDOM.integers(1, 5, ROWS), 0)
FLAGS = RANDOM.random((3, ROWS)) < 0.05
STEPS = np.cumsum(RANDOM.integers(1, 400, ROWS))
MIXED = RANDOM.permutation(ROWS)


def words(values, *names):
    return objects(names)[np.asarray(values, int)]


def batch_of(label, **columns):
    columns = {"a": NOISE[0] + IS_BAD, "b": NOISE[1], **columns, "label": objects(np.asarray(label).tolist())}
    return build_batch(columns, ROWS, Fields(), int)[0]


def found(label=IS_BAD, fields=None, has_classes=True, **columns):
    profile = Profile(has_classes)
    profile.add(batch_of(label, **columns))
    return [(finding.kind, *finding.columns) for finding in profile.findings(fields or Fields())]


@pytest.mark.parametrize(
    "column",
    [
        words(KIND, "Benign", "DoS", "Scan", "Bot", "Worm"),
        np.array([7, 3, 9, 1, 12])[KIND],
        IS_BAD ^ (RANDOM.random(ROWS) < 0.01),
        IS_BAD + NOISE[2] / 20,
        IS_BAD * np.exp(NOISE[2]),
        np.where(IS_BAD, NOISE[2], np.nan),
        objects([f"case{row}" if bad else None for row, bad in enumerate(IS_BAD)]),
    ],
    ids=["words", "codes", "noisy copy", "score", "zero unless", "missing unless", "filled only if"],
)
def test_a_column_that_gives_the_label_away(column):
    assert found(told=column) == [("leak", "told")]


def test_a_coarser_label_gives_a_finer_one_away():
    assert found(KIND, bad=IS_BAD * 1) == [("leak", "bad")]
    assert found(MIXED % 6, family=MIXED % 6 // 2) == [("leak", "family")]


@pytest.mark.parametrize("label", [FLAGS[0] | FLAGS[1], FLAGS[0] + 2 * (FLAGS[1] & ~FLAGS[0])])
@pytest.mark.parametrize("spell", [lambda flag: flag * 1, lambda flag: words(flag, "ok", "failed")])
def test_flags_that_add_up_to_the_label(label, spell):
    heat, wear, other = map(spell, FLAGS)
    assert found(label, heat=heat, wear=wear, other=other) == [("leak", "heat", "wear")]


def test_a_label_that_is_the_and_of_flags_or_is_spread_over_them():
    assert found(IS_BAD & (MIXED % 2 == 0), p=IS_BAD * 1, q=MIXED % 2) == [("leak", "p", "q")]
    named = found(MIXED % 4, **{f"is{kind}": (kind == MIXED % 4) * 1 for kind in range(4)})
    assert {name for _, *names in named for name in names} == {"is0", "is1", "is2", "is3"}


def test_a_quantity_is_given_away_by_its_logarithm_or_its_parts():
    total = np.exp(NOISE[2]) + np.exp(NOISE[3])
    assert found(total, has_classes=False, log=np.log(total)) == [("leak", "log")]
    assert found(total, has_classes=False, p=np.exp(NOISE[2]), q=np.exp(NOISE[3])) == [("leak", "p", "q")]
    assert not found(total + NOISE[1] ** 2, has_classes=False, p=np.exp(NOISE[2]), q=np.exp(NOISE[3]))


@pytest.mark.parametrize(
    ("kind", "column"),
    [
        *(("clock", (1.7e9 + STEPS[MIXED]) * ticks) for ticks in (1, 1e3, 1e6, 1e9)),
        ("clock", 1.33e17 + STEPS[MIXED] * 1e7),
        ("clock", 20240301 + MIXED % 28),
        ("counter", STEPS),
        ("counter", -STEPS / 1000),
        ("counter", STEPS % 65_536),
        ("counter", STEPS + 300 * NOISE[2]),
        ("counter", 45_000 + np.arange(ROWS) // 50),
        ("id", MIXED + 5000),
        ("id", RANDOM.integers(10**7, 10**8, ROWS)),
        ("id", RANDOM.integers(2**62, size=ROWS)),
    ],
)
def test_clocks_counters_and_ids_under_any_name(kind, column):
    assert found(zeit=column) == [(kind, "zeit")]
    assert not found(zeit=column, fields=Fields(numbers=("zeit",)))


def test_an_id_that_repeats_is_known_by_its_name():
    codes = MIXED % 40
    assert found(customer_id=codes, deviceId=codes, humid=codes) == [("id", "customer_id", "deviceId")]
    assert found(order_no=MIXED**2, lane_no=codes) == [("id", "order_no")]


def test_honest_columns_draw_no_word():
    assert not found(
        strong=3 * IS_BAD + NOISE[2],
        hour=np.arange(ROWS) % 24,
        season=np.sin(np.arange(ROWS) / 100),
        port=RANDOM.integers(1024, 65_536, ROWS),
        size=RANDOM.integers(40, 10**6, ROWS),
        memory=np.round(np.exp(21 + NOISE[3])),
        rare=FLAGS[0] & IS_BAD,
        constant=np.ones(ROWS),
        empty=np.full(ROWS, np.nan),
        huge=np.where(FLAGS[1], 1.7e308, -1.7e308),
    )


def test_copies_of_rows_prove_no_leak():
    profile = Profile()
    profile.add(batch_of(IS_BAD)[np.repeat(np.arange(60), 20)])
    assert not profile.findings(Fields())


def test_sorted_and_misspelled_classes():
    assert found(np.arange(ROWS) // 400) == [("sorted", "label")]
    mixed = objects([bool(bad) if row % 2 else int(bad) for row, bad in enumerate(IS_BAD)])
    assert {frozenset(names) for _, _, *names in found(mixed)} == {
        frozenset(["1", "true"]),
        frozenset(["0", "false"]),
    }


def test_a_rare_class_is_checked_in_a_long_stream_in_bounded_memory():
    profile, batch = Profile(), batch_of(MIXED == 0, told=(MIXED == 0) * 1)
    for _ in range(50):
        profile.add(batch)
    assert [finding.columns for finding in profile.findings(Fields())] == [("told",)]
    assert len(profile._labelled_rows) == len(profile._any_rows) == 2000


def test_the_remedy_can_be_pasted():
    profile = Profile()
    profile.add(batch_of(IS_BAD, **{'the "kind"': KIND}))
    assert profile.findings(Fields())[0].text.endswith("""pass --ignore 'the "kind"'""")
    assert profile.findings(Fields(), is_live=True)[0].text.endswith(r'add "the \"kind\"" to `fields.ignore`')
