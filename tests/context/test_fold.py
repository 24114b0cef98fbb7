from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from driftmill import state
from driftmill.config import Fields
from driftmill.context.fold import MOST_NUMBERS, Context
from driftmill.join.row_store import RowSegment
from driftmill.rows import SURPRISE, USUAL, Batch, Rows
from driftmill_producers.traffic import ATTACKERS, Traffic
from tests.context.flows import columns, from_columns, from_table

TRAFFIC = from_table(Traffic(seconds=1800, beacon_seconds=20).table())
CARDS = Fields(time="at", entities=("card", "shop", "town"))
BEACON = "source to destination: jitter of the gaps, in %"


def cards(count=3000):
    rng = np.random.default_rng(0)
    card = rng.integers(0, 30, count)
    amount = 5 * 1.2**card * rng.lognormal(0, 0.2, count)
    names = {"card": card, "shop": rng.integers(0, 50, count), "town": card % 3}
    late = {f"x{n}": np.where(np.arange(count) > 90 * (20 - n), rng.random(count), np.nan) for n in range(20)}
    return from_columns(CARDS, at=rng.exponential(20, count).cumsum(), amount=amount, **names, **late)


def pair(times):
    return from_columns(ts=np.array(times, float), src_ip=["a"] * len(times), dst_ip=["b"] * len(times))


def strongest(batch):
    return np.fmax.reduce([each for name, each in columns(batch).items() if name.endswith(SURPRISE)])


def test_the_measures_are_what_their_names_say():
    batch = from_columns(
        **{"ts": [0.0, 10, 10, 70], "id.orig_h": list("aaaa"), "id.resp_h": list("xyxx")},
        **{"id.resp_p": [1, 1, 2, 2], "conn_state": ["SF", "S0", "SF", "REJ"]},
    )
    got = {name: values[-1] for name, values in columns(Context().add_to(batch)).items()}
    assert got["source: rows in 1 min"] == pytest.approx(1 + 2 * np.exp(-1) + np.exp(-70 / 60))
    assert got["source: distinct destinations in 10 min"] == pytest.approx(1 + np.exp(-0.1))
    assert got["source to destination: distinct ports in 10 min"] == pytest.approx(1 + np.exp(-70 / 600))
    assert got["destination: distinct sources in 10 min"] == pytest.approx(1)
    assert got["source: failures among recent rows, in %"] == 50
    assert got["source: seconds since the last row"] == 60
    assert got["source: seconds since first seen, up to 1 h"] == 70


@pytest.mark.parametrize(("batch", "entities"), [(TRAFFIC, ()), (cards(), CARDS.entities)])
def test_neither_cuts_nor_a_restart_nor_later_rows_nor_labels_change_a_row(batch, entities):
    # So few slots that keys are forgotten too.
    whole, context, parts = columns(Context(entities, 512).add_to(batch)), Context(entities, 512), []
    for start, end in pairwise([0, 1, 2, 50, 51, 700, 1900, 2500]):
        part = batch[start:end].with_labels(None)
        parts.append(context.add_to(replace(part, rows=part.rows.without_empty_fields())))
        context = state.loads(state.dumps(context))
    cut = columns(Batch.join(parts))
    assert list(cut) == list(whole)
    np.testing.assert_equal(cut, {name: values[:2500] for name, values in whole.items()})


def test_other_addresses_give_the_same_columns():
    renamed = replace(TRAFFIC, entities=TRAFFIC.entities + "9")
    np.testing.assert_equal(columns(Context().add_to(renamed)), columns(Context().add_to(TRAFFIC)))


@pytest.mark.parametrize(
    "traffic",
    [
        Traffic(1),
        Traffic(2, sweep_flows_a_second=0.2, beacon_seconds=180, jitter=0.1, hosts=150),
        Traffic(3, sweep_flows=60, sweep_flows_a_second=50, jitter=0.5),
        Traffic(4, seconds=600, flows_a_second=30, beacon_seconds=10, sweep_flows_a_second=5),
    ],
)
def test_each_attack_is_a_surprise_and_no_other_host_is(traffic):
    batch = Context().add_to(from_table(traffic.table()))
    is_surprise = strongest(batch) > 12
    assert set(batch.entities[is_surprise, 0]) == set(ATTACKERS.values())
    assert all(is_surprise[batch.labels == attack].mean() > 0.3 for attack in ATTACKERS)


def test_a_sweep_is_still_a_surprise_after_an_hour():
    batch = Context().add_to(from_table(Traffic(sweep_flows=7000).table()))
    assert strongest(batch)[batch.labels == "host-sweep"][-100:].min() > 12


@pytest.mark.parametrize("tick", [1e-6, 1, 60])
@pytest.mark.parametrize("gap", [0.2, 2, 40])
def test_random_gaps_are_no_beacon_however_coarse_the_clock(tick, gap):
    times = np.random.default_rng(0).exponential(gap, 3000).cumsum() // tick * tick
    assert np.isnan(columns(Context().add_to(pair(times)))[BEACON][20:]).mean() > 0.99


def test_a_number_is_judged_by_its_own_actors_usual():
    batch = cards()
    row = np.flatnonzero(batch.entities[:, 0] == "0")[-1]
    batch.rows.numbers[row, batch.rows.number_names.index("amount")] = 200  # Ordinary for other cards.
    got = columns(Context(CARDS.entities).add_to(batch))
    assert np.nanargmax(got["card: amount" + SURPRISE]) == row
    assert got["card: amount" + USUAL][row] == pytest.approx(5, rel=0.1)
    assert sum(name.endswith("from its usual") for name in got) == MOST_NUMBERS
    assert "card: new town values a minute" in got


@pytest.mark.parametrize("times", [[*range(5000, 5100), *range(100)], [*range(100), 4e9, *range(100, 200)]])
def test_counts_recover_from_a_clock_set_back_or_a_time_far_ahead(times):
    counts = columns(Context().add_to(pair(times)))["source: rows in 10 s"]
    assert counts[-1] == pytest.approx(counts[99], rel=0.01)


def test_a_late_row_counts_as_if_it_had_come_in_its_place():
    late, ordered = (columns(Context().add_to(pair(times))) for times in ([0, 9, 4, 12], [0, 4, 9, 12]))
    assert late["source: rows in 10 s"][-1] == pytest.approx(ordered["source: rows in 10 s"][-1])


def test_a_flood_of_hosts_takes_no_room_and_spares_the_regulars():
    context = Context(slots=4096)
    context.add_to(pair(range(50)))
    size, hosts = len(state.dumps(context)), np.arange(20_000).astype(str)
    context.add_to(from_columns(ts=np.full(len(hosts), 50.0), src_ip=hosts, dst_ip=hosts[::-1]))
    assert len(state.dumps(context)) == size
    assert columns(context.add_to(pair([51])))["source: seconds since the last row"] == 2


def test_rows_with_no_actor_or_no_time_get_nothing():
    batch = replace(
        Batch.of(Rows.from_numbers(np.empty((2, 0))), [0, 1]),
        times=np.array([5, np.nan]),
        entities=np.array([[None, None], ["a", None]]),
    )
    for rows in batch, batch[:1]:
        assert np.isnan(Context().add_to(rows).context.numbers).all()


def test_a_sweep_is_shown_at_about_its_true_rate():
    batch = Context().add_to(from_table(Traffic(sweep_flows_a_second=2).table()))
    rates = columns(batch)["source: new destinations a minute"][batch.labels == "host-sweep"]
    assert np.median(rates[100:]) == pytest.approx(120, rel=0.2)


def test_a_payment_many_times_its_cards_usual_is_worth_an_alert_unless_such_are_common():
    rng = np.random.default_rng(0)
    card, at = rng.integers(0, 100, 4000), rng.exponential(20, 4000).cumsum()
    surprises = []
    for noise in 0.3 * rng.normal(size=4000), 0.3 * rng.standard_t(2, 4000):
        amount = 5 * 1.05**card * np.exp(np.append(noise[:-1], np.log(10)))
        batch = from_columns(Fields(time="at", entities=("card",)), at=at, card=card, amount=amount)
        surprises.append(columns(Context(("card",)).add_to(batch))["card: amount" + SURPRISE][-1])
    assert surprises[0] > 12 > surprises[1]


def test_the_joiner_counts_context_in_the_size_of_what_it_keeps():
    batch, sizes = cards(), []
    for each in batch, Context(CARDS.entities).add_to(batch):
        segment = RowSegment()
        segment.add(list(map(str, range(len(each)))), each, 0.0)
        sizes.append(segment.bytes)
    assert sizes[1] - sizes[0] == each.context.numbers.nbytes


def test_the_joiner_counts_carried_fields_of_any_type():
    batch = from_columns(Fields(carry=("n", "note"), ignore=("note",)), n=[1.5, 2.5], note=["x" * 3000] * 2)
    segment = RowSegment()
    segment.add(["a", "b"], batch, 0.0)
    assert 6000 < segment.bytes < 8000
