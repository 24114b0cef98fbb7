"""The fold that turns flagged rows into alerts."""

import itertools
import random

import msgspec

from driftmill import state
from driftmill.alerts import incidents
from driftmill.alerts.incidents import CROWD, Incidents
from driftmill.entries import Flagged
from driftmill.wire.log import decode_entry, encode_entry

HOUR = 3600
_offsets = itertools.count()


def row(at, actor="h", urgent=True, fields=("peers",), score=None):
    because = msgspec.json.encode([{"field": name, "value": at, "usual": 0} for name in fields])
    return f"r{at}", float(at), actor, score or (0.8 if urgent else 0.5), urgent, because


def entry(rows, time=0.0, home=0, reports_minor=False):
    return Flagged(time, "op", home, next(_offsets) << 20, reports_minor, *map(list, zip(*rows, strict=True)))


def gathered(*entries):
    fold = Incidents("op")
    sent = [alert for each in entries for alert in fold.step(each.time, each).alerts] + fold.flush().alerts
    return list({alert.alert: alert for alert in sent}.values())


def outline(alerts):
    return [(alert.entity, alert.count, alert.first, alert.last) for alert in alerts]


def test_a_scan_is_one_alert_however_far_apart_the_partitions_are():
    rows = [row(at * 3, urgent=at > 4, score=0.9 if at == 77 else None) for at in range(5000)]
    (alert,) = gathered(*(entry(rows[home::4], home=home) for home in (3, 0, 2, 1)))
    assert outline([alert]) == [("h", 5000, 0, 14_997)]
    assert (alert.score, alert.ids[0], alert.because[0]["value"], len(alert.ids)) == (0.9, "r231", 231, 20)


def test_growth_is_sent_at_a_falling_rate_and_its_end_with_no_further_row():
    fold, sent = Incidents("op"), {}
    for second in range(400):
        raised = fold.step(second, entry([row(second)]) if second < 200 else None)
        for alert in raised.alerts:
            sent[second] = alert.count, raised.new
    assert list(sent) == [0, 2, 6, 14, 30, 62, 122, 182, 242]
    assert (sent[0], sent[2], sent[242]) == ((1, 1), (3, 0), (200, 0))


def test_an_actors_minor_rows_raise_nothing_and_keep_nothing_open():
    noise = [row(at, urgent=False) for at in range(0, 6 * HOUR, 400)]
    assert not gathered(entry(noise))
    rows = sorted([*noise, row(HOUR + 1), row(4 * HOUR + 1)], key=lambda each: each[1])
    first, second = gathered(entry(rows))
    assert first.last < HOUR + 601 < 4 * HOUR - 1201 < second.first


def test_under_a_budget_minor_rows_are_alerts_which_do_not_hide_an_urgent_one():
    noise = [row(at, urgent=False) for at in range(0, HOUR, 400)]
    alerts = gathered(entry([*noise, row(HOUR)], reports_minor=True))
    assert [(alert.count, alert.urgent) for alert in alerts] == [(9, False), (1, True)]


def test_rows_with_no_actor_are_gathered_by_their_reasons():
    reasons = [("heat", "load"), ("load", "heat"), ("noise",), ("heat",)]
    alerts = gathered(entry([row(at, None, False, fields) for at, fields in enumerate(reasons)]))
    assert outline(alerts) == [(None, 3, 0, 3), (None, 1, 2, 2)]


def test_what_never_ends_is_reported_daily():
    alerts = gathered(entry([row(at) for at in range(0, 60 * HOUR, HOUR // 2)]))
    assert [alert.count for alert in alerts] == [49, 49, 22]


def test_a_crowd_of_actors_shares_one_alert_and_hides_no_other_kind():
    crowd = [row(at / 100, f"spoofed{at}") for at in range(3000)]
    alerts = gathered(entry([*crowd, row(31, "scanner", fields=("ports",))]))
    assert [each[:2] for each in outline(alerts)[CROWD:]] == [(None, 3000 - CROWD), ("scanner", 1)]


def test_no_row_is_lost_to_the_bounds_or_to_a_restore(monkeypatch):
    monkeypatch.setattr(incidents, "MOST_SUBJECTS", 5)
    draw = random.Random(0).randrange
    entries = [entry([row(draw(99 * HOUR), f"h{draw(9)}") for _ in range(20)], at / 9) for at in range(60)]
    fold, sent = Incidents("op"), []
    for each in entries:
        sent += fold.step(each.time, each).alerts
        fold = state.loads(state.dumps(fold))
        assert len(fold.alerts) <= 5
    final = list({alert.alert: alert for alert in sent + fold.flush().alerts}.values())
    assert final == gathered(*entries)
    assert (len(final), sum(alert.count for alert in final)) == (fold.count, 1200)


def test_an_entry_counts_once_though_it_is_split_and_repeated():
    parts = [decode_entry(data) for data in encode_entry(entry([row(at / 10) for at in range(15_000)]))]
    assert len(parts) > 1
    assert [alert.count for alert in gathered(*parts, *parts)] == [15_000]
