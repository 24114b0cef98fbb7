"""Alerts on generated traffic: does each attack get one, and how many others are there?"""

import tempfile
from pathlib import Path
from typing import Any

import pyarrow.parquet

from benchmarks.report import publish, table
from driftmill.config import Fields, OperatorConfig
from driftmill.events import Alert
from driftmill_producers.evaluation.job import Evaluation
from driftmill_producers.sources import open_source
from driftmill_producers.traffic import ATTACKERS, Traffic

SEEDS = range(5)
BUDGETS = (2, 10, 30)
_CALM = Traffic(seconds=6 * 3600, flows_a_second=1.0, sweep_flows=0, beacon_seconds=1e9)


def alerts_of(traffic: Traffic, **settings: Any) -> tuple[list[Alert], int]:
    """With the number of rows flagged."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "conn.parquet")
        pyarrow.parquet.write_table(traffic.table().drop_columns("label"), path)
        evaluation = Evaluation(
            open_source(str(path), Fields()), [OperatorConfig("anomaly", settings=settings)]
        )
        evaluation.run()
    return list(evaluation.trials[0].alerts.values()), evaluation.result()["flagged"]


def attacks(name: str, traffic: Traffic) -> list[object]:
    alerts, flagged = alerts_of(traffic)
    counts = [[f"{alert.count:,}" for alert in alerts if alert.entity == host] for host in ATTACKERS.values()]
    others = len(alerts) - sum(map(len, counts))
    return [name, f"{flagged:,}", *(" + ".join(each) or "none" for each in counts), others]


def calm(budget: int) -> list[object]:
    alerts, flagged = alerts_of(_CALM, alerts_per_hour=budget)
    return [budget, *(f"{count * 3600 / _CALM.seconds:.1f}" for count in (len(alerts), flagged))]


def main() -> None:
    rows = [attacks(f"seed {seed}", Traffic(seed)) for seed in SEEDS]
    rows.append(attacks("sweeps of 5,000 flows", Traffic(sweep_flows=5000, sweep_flows_a_second=10)))
    publish("alerts", "alerts", table(["Traffic", "Rows flagged", *ATTACKERS, "Other alerts"], rows))
    headings = ["`alerts_per_hour`", "Alerts an hour", "Rows flagged an hour"]
    publish("alerts", "budget", table(headings, map(calm, BUDGETS)))


if __name__ == "__main__":
    main()
