import contextlib
import socket
import subprocess
import urllib.error
import urllib.request

import pytest
from prometheus_client import generate_latest

from driftmill.errors import UserError
from driftmill.events import Score, Status
from driftmill.telemetry.classes import MOST_CLASSES
from driftmill.telemetry.metrics import JOINER, Telemetry
from tests.programs import program


def status(partition=0, **fields):
    empty = {"counts": {}, "predicted": {}, "confusion": {}, "recent": Score(), "total": Score()}
    return Status(operator="a", learner="randpg", partition=partition, time=0.0, **empty | fields)


def samples(telemetry):
    return [sample for family in telemetry.registry.collect() for sample in family.samples]


def value(telemetry, name, **labels):
    return telemetry.registry.get_sample_value(f"driftmill_{name}", {"operator": "a", **labels})


def get(port, path):
    try:
        response = urllib.request.urlopen(f"http://127.0.0.1:{port}{path}")
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


@pytest.fixture
def telemetry():
    with contextlib.closing(Telemetry(["a"])) as telemetry:
        yield telemetry


def test_counters_start_at_zero_and_leave_out_what_a_restored_model_did_before(telemetry):
    assert value(telemetry, "predictions_total") == 0
    restored = status(counts={"predictions": 1000}, predicted={"x": 1000}, confusion={"x": {"x": 9, "y": 1}})
    later = status(counts={"predictions": 1007}, predicted={"x": 1007}, confusion={"x": {"x": 11, "y": 4}})
    telemetry.observe_status(later, restored)
    telemetry.observe_status(status(1, counts={"predictions": 3}), status(1))
    assert value(telemetry, "predictions_total") == 10
    by_class = [
        value(telemetry, f"class_{count}_total", **{"class": "x"})
        for count in ("predictions", "scored", "correct")
    ]
    assert by_class == [7, 5, 2]


def test_counters_never_fall(telemetry):
    high = status(counts={"predictions": 9}, predicted={"x": 9}, confusion={"x": {"x": 9}})
    telemetry.observe_status(high, status())
    telemetry.observe_status(status(predicted={"x": 1}, confusion={"x": {"x": 1}}), high)
    assert value(telemetry, "predictions_total") == 9
    assert value(telemetry, "class_correct_total", **{"class": "x"}) == 9


def test_gauges_leave_with_their_partition(telemetry):
    for partition in (0, 1):
        telemetry.observe_status(status(partition, lag=5, clusters=2), status(partition))
        telemetry.set_failed("a", partition, True)
        telemetry.set_pending_rows(partition, 3)
        for operator in ("a", JOINER):
            telemetry.observe_snapshot(operator, partition, 100, 1.0)
    telemetry.forget("a", 1)
    telemetry.forget(JOINER, 1)
    assert {sample.labels.get("partition") for sample in samples(telemetry)} == {None, "0"}
    assert value(telemetry, "lag_entries", partition="0") == 5


def test_latency_counts_rows_not_blocks(telemetry):
    telemetry.observe_latency("a", 0.1, 99)
    telemetry.observe_latency("a", 4.0, 1)
    telemetry.observe_latency("a", -60.0, 10)
    assert value(telemetry, "latency_seconds_bucket", le="0.1") == 109
    assert value(telemetry, "latency_seconds_count") == 110
    assert value(telemetry, "latency_seconds_sum") == pytest.approx(13.9)


def test_series_are_bounded_and_valid_whatever_the_classes_are(telemetry):
    awkward = ['a"} 1\nup 0', "\\", "", "\ud800", "\x1b[2J", "é" * 5000, "é" * 5001, "{{ .Value }}"]
    telemetry.observe_status(status(), status())
    before = len(samples(telemetry))
    names = awkward + [f"class {n}" for n in range(2000)]
    for name in names:
        telemetry.observe_status(status(predicted={name: 1}, confusion={name: {name: 1}}), status())
    found = samples(telemetry)
    assert len(found) - before <= 3 * (MOST_CLASSES + 1)
    assert sum(each.value for each in found if each.name == "driftmill_class_scored_total") == len(names)
    assert all(each.name.startswith("driftmill_") for each in found)
    exposition = generate_latest(telemetry.registry)
    assert len(exposition) < 30_000
    subprocess.run([program("promtool"), "check", "metrics"], input=exposition, check=True)


def test_the_probes_report_their_problems(telemetry):
    problems = ["no partitions yet"]
    port = telemetry.serve("127.0.0.1", 0, health=list, ready=lambda: problems)
    assert get(port, "/healthz") == (200, "ok\n")
    assert get(port, "/readyz") == (503, "no partitions yet\n")
    problems.clear()
    assert get(port, "/readyz")[0] == 200
    assert get(port, "/")[0] == 404
    assert 'driftmill_predictions_total{operator="a"} 0.0' in get(port, "/metrics")[1]


def test_workers_that_share_a_machine_find_their_own_ports(telemetry):
    with contextlib.closing(Telemetry(["a"])) as second:
        ports = [each.serve("127.0.0.1", None, list, list) for each in (telemetry, second)]
    assert ports[0] != ports[1]
    assert min(ports) >= 9464


def test_a_busy_port_that_was_asked_for_is_refused(telemetry):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(UserError, match="is in use"):
        telemetry.serve("127.0.0.1", busy.getsockname()[1], list, list)
