"""Alerts on generated traffic: does each attack get one, and how many others are there?"""

import tempfile
from pathlib import Path
from typing import Any

import pyarrow.parquet

from driftmill.config import Fields, OperatorConfig
from driftmill.events import Alert
from driftmill_producers.evaluation.job import Evaluation
from driftmill_producers.sources import open_source
from driftmill_producers.traffic import ATTACKERS, Traffic

SEEDS = range(5)
BUDGETS = (2, 10, 30)
_CALM = {"seconds": 6 * 3600, "flows_a_second": 1.0, "sweep_flows": 0, "beacon_seconds": 1e9}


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


def main() -> None:
    print(f"| Traffic | Rows flagged | {' | '.join(ATTACKERS)} | Other alerts |\n|---|{'---:|' * 5}")
    streams = {f"seed {seed}": Traffic(seed) for seed in SEEDS}
    streams["sweeps of 5,000 flows"] = Traffic(sweep_flows=5000, sweep_flows_a_second=10)
    for name, traffic in streams.items():
        alerts, flagged = alerts_of(traffic)
        counts = [
            " + ".join(f"{a.count:,}" for a in alerts if a.entity == host) for host in ATTACKERS.values()
        ]
        others = sum(alert.entity not in ATTACKERS.values() for alert in alerts)
        print(f"| {name} | {flagged:,} | {' | '.join(each or 'none' for each in counts)} | {others} |")
    print("\n| `alerts_per_hour` | Alerts an hour | Rows flagged an hour |\n|---:|---:|---:|")
    calm = Traffic(**_CALM)  # type: ignore[arg-type]
    for budget in BUDGETS:
        alerts, flagged = alerts_of(calm, alerts_per_hour=budget)
        print(f"| {budget} | {len(alerts) * 3600 / calm.seconds:.1f} | {flagged * 3600 / calm.seconds:.1f} |")


if __name__ == "__main__":
    main()
