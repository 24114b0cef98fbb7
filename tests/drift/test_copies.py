"""Rows repeated back to back are evidence once."""

import numpy as np
import pytest

from driftmill.rows import Batch, Rows
from tests.streams import alarms, as_batch, operator, played, points, swapped


def repeated(count, times):
    return np.repeat(np.arange(count), np.random.default_rng(1).choice(times, count))


@pytest.mark.parametrize(("times", "chunk"), [([1, 1, 1, 2, 12], 100), ([1] * 60 + [40], 100), ([1, 12], 7)])
def test_copies_raise_no_alarm_and_hide_no_change(times, chunk):
    (x, classes), order = points(1800, spread=2.5), repeated(1800, times)
    output = played(operator(chunk=chunk), as_batch(x[order], swapped(classes, (1500, None))[order]))
    (alarm,) = alarms(output)
    change = np.searchsorted(order, 1500)
    assert alarm.kind == "concept" and 1500 <= order[alarm.row - 1] < 1600
    assert alarm.detail["labels_since"] == pytest.approx(alarm.row - change, abs=60)


def test_a_stuck_sensor_is_a_change():
    x, _ = points(2500)
    x[2000:] = x[2000]
    (alarm,) = alarms(played(operator(), as_batch(x)))
    assert alarm.kind == "inputs" and 2000 < alarm.row <= 2400


def test_a_lone_flag_s_mix_is_still_watched():
    flag = np.random.default_rng(0).random(3000) < np.where(np.arange(3000) < 2000, 0.1, 0.4)
    (alarm,) = alarms(played(operator(), Batch.of(Rows.from_numbers(flag[:, None]), range(3000))))
    assert 2000 < alarm.row <= 2400
