"""Records per CPU-second of one worker with two operators, on eight partitions and on one."""

import numpy as np

from benchmarks import rig, tables
from benchmarks.report import publish, spread, table
from benchmarks.worker import Bench, rate
from driftmill.config import OperatorConfig

PARTITIONS = 8
CASES = {"Every label": (True, 0.0), "1% budget": (False, 0.01), "5% budget": (False, 0.05)}
"""Whether the records carry their labels, and the first operator's label budget."""


def measure(bench, labelled, budget, partitions, rows):
    operators = OperatorConfig(learner="randpg", label_budget=budget), OperatorConfig(learner="elm")
    options = {"labelled": labelled, "partitions": partitions, "backlog": rows}
    return rate(bench.worker(operators=operators, rows=rows, **options))


def main():
    parser = tables.parser(__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--repeats", type=int, default=1)
    options, lines = parser.parse_args(), []
    with rig.broker() as address:
        bench = Bench(address, rig.Covertype(options.data))
        for name, case in CASES.items():
            one, many = np.transpose(
                [
                    [measure(bench, *case, partitions, options.rows) for partitions in (1, PARTITIONS)]
                    for _ in range(options.repeats)
                ]
            )
            lines.append(
                (name, f"{np.median(one):,.0f}", f"{np.median(many):,.0f}", *spread(many / one, ".2f"))
            )
    header = ["Records per CPU-second", "One partition", f"{PARTITIONS} partitions", "Ratio", "Range"]
    publish("benchmarks", "partitions", table(header, lines))


if __name__ == "__main__":
    main()
