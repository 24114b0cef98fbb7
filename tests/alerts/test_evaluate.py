"""From records to alerts, with no broker."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from click.testing import CliRunner

from driftmill.config import Config, Topics
from driftmill_producers.commands.evaluate import evaluate
from driftmill_producers.traffic import ATTACKERS, Traffic


def run(tmp_path, table, *flags):
    """The result, and each alert's last message."""
    pyarrow.parquet.write_table(table, source := tmp_path / "in.parquet")
    arguments = [source, "--learner=anomaly", "--json", "--alerts", out := tmp_path / "out", *flags]
    done = CliRunner().invoke(evaluate, list(map(str, arguments)), catch_exceptions=False)
    result, sent = json.loads(done.stdout), list(map(json.loads, out.read_text().splitlines()))
    alerts = list({alert["alert"]: alert for alert in sent}.values())
    assert result["alerts"] == len(alerts)
    return result, alerts


def calm_flows(seconds):
    return Traffic(seconds=seconds, flows_a_second=1, sweep_flows=0, beacon_seconds=1e9).table()


def test_each_attack_is_one_alert_that_names_its_host(tmp_path):
    table = Traffic(seed=7, seconds=5400, sweep_flows=5000, sweep_flows_a_second=10).table()
    _, alerts = run(tmp_path, table)
    labels = dict(zip(table["uid"].to_pylist(), table["label"].to_pylist(), strict=True))
    for attack, host in ATTACKERS.items():
        (alert,) = [each for each in alerts if each["entity"] == host]
        assert {labels[row_id] for row_id in alert["ids"]} == {attack}
        assert attack == "beacon" or 4900 < alert["count"] < 5100
    assert len(alerts) <= len(ATTACKERS) + 2


def test_one_flow_out_of_all_proportion_is_an_alert_and_chance_flags_are_none(tmp_path):
    flows = calm_flows(4000).to_pylist()
    flows[3000] |= {"orig_bytes": 5 * 10**9, "orig_ip_bytes": 5 * 10**9}
    result, (alert,) = run(tmp_path, pa.Table.from_pylist(flows))
    assert result["flagged"] > 10
    assert (alert["entity"], alert["urgent"]) == (flows[3000]["id.orig_h"], True)
    assert flows[3000]["uid"] in alert["ids"]


def test_a_kind_that_an_answer_confirmed_raises_an_alert_from_any_host(tmp_path):
    flows = calm_flows(4000).to_pylist()
    for row in 1000, 2000, 3000:
        flows[row] |= {"proto": "gre", "conn_state": "OTH", "duration": 60.0, "label": "tunnel"}
    assert not run(tmp_path, pa.Table.from_pylist(flows))[1]
    _, alerts = run(tmp_path, pa.Table.from_pylist(flows), "--label-budget=0.02")
    assert flows[3000]["uid"] in [alert["ids"][0] for alert in alerts]


def test_a_budget_an_hour_bounds_the_alerts_of_calm_traffic(tmp_path):
    result, alerts = run(tmp_path, calm_flows(2 * 3600), "--set", "alerts_per_hour=20")
    assert 15 <= len(alerts) <= 50
    assert sum(alert["count"] for alert in alerts) == result["flagged"]


def test_with_no_entity_and_no_time_a_fault_is_one_alert_placed_by_row(tmp_path):
    columns = dict(
        zip(("heat", "load", "flow"), np.random.default_rng(0).normal(size=(3, 3000)), strict=True)
    )
    columns["heat"][2000:2100] += 12
    result, alerts = run(tmp_path, pa.table(columns))
    (alert,) = [each for each in alerts if each["urgent"]]
    assert (alert["entity"], alert["because"][0]["field"]) == (None, "heat")
    assert alert["first"] <= 2000 < 2099 <= alert["last"] < 3000
    assert sum(each["count"] for each in alerts) == result["flagged"]


def test_a_config_that_gave_the_name_to_another_topic_keeps_it():
    names = Config(name="p", topics=Topics(drift="p.alerts")).topic_names()
    assert (names.drift, names.alerts, Config(name="p").topic_names().alerts) == ("p.alerts", "", "p.alerts")
