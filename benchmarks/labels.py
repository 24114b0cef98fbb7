"""Accuracy from few, late labels: the default policy, always beside choosing at random."""

from collections import deque
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import tables
from benchmarks.playing import Played, played
from benchmarks.report import DOCS, publish, table
from driftmill.config import DEFAULT_CHUNK, OperatorConfig
from driftmill.entries import Entry, Labelled, Records
from driftmill.operator import Operator, Output
from driftmill.rows import Batch

LEARNER = "auto"
BUDGET = 0.05
DELAY = 1000
SCORED_FROM = 1100
BUDGETS = (0.01, 0.02, BUDGET, 0.1, 0.2)
PARTITIONS = 4
STREAMS = tuple(name for name in tables.TWELVE if name != "biodeg")
"""biodeg ends before the first scored row."""


class Study:
    def __init__(self, data: Path, seeds: int) -> None:
        self.streams = {name: tables.load(name, data=data) for name in STREAMS}
        self.seeds = range(seeds)
        self.run = cache(self._run)

    def _run(self, name: str, policy: str, budget: float, seed: int) -> Played:
        return played(self.streams[name], LEARNER, budget, policy, DELAY, seed)

    def policies(self) -> str:
        figures = []
        for name in STREAMS:
            runs = [
                [self.run(name, policy, BUDGET, seed) for seed in self.seeds]
                for policy in ("mixed", "random")
            ]
            measures = (Played.accuracy, Played.balanced_accuracy)
            figures.append(
                [[[measure(run, SCORED_FROM) for run in side] for side in runs] for measure in measures]
            )
        lines = []
        for name, (plain, balanced) in zip(
            (*STREAMS, "**mean**"), [*np.array(figures), np.mean(figures, axis=0)], strict=True
        ):
            lead = 100 * (plain[0] - plain[1])
            spread = f"{lead.mean():+.2f} ({lead.min():+.2f} to {lead.max():+.2f})"
            lines.append([name, *_percent(plain.mean(axis=1)), spread, *_percent(balanced.mean(axis=1))])
        lead_title = f"Lead in points (range of {len(self.seeds)} seeds)"
        return table(
            ["Stream", "`mixed`", "`random`", lead_title, "Balanced, `mixed`", "Balanced, `random`"], lines
        )

    def budgets(self) -> str:
        figure = Figure(figsize=(6, 3.6), layout="constrained")
        axes, lines = figure.subplots(), []
        for policy in ("mixed", "random"):
            means = [
                np.mean([self.run(name, policy, budget, 0).accuracy(SCORED_FROM) for name in STREAMS])
                for budget in BUDGETS
            ]
            axes.plot(BUDGETS, 100 * np.array(means), marker="o", label=policy)
            lines.append([f"`{policy}`", *_percent(means)])
        titles = [f"{budget:.0%}" for budget in BUDGETS]
        axes.set(xscale="log", xlabel="Label budget", ylabel=f"Mean accuracy on {len(STREAMS)} streams, %")
        axes.set_xticks(BUDGETS, titles)
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend()
        (DOCS / "images").mkdir(exist_ok=True)
        figure.savefig(DOCS / "images/label-budget.png", dpi=110)
        picture = "![Accuracy against label budget](images/label-budget.png)"
        return f"{picture}\n\n{table(['Policy', *titles], lines)}"

    def partitions(self) -> str:
        figures = [
            [
                self.run(name, "mixed", BUDGET, 0).accuracy(SCORED_FROM),
                _partitioned(batch)[SCORED_FROM:].mean(),
            ]
            for name, batch in self.streams.items()
        ]
        return table(
            ["Partitions", "1", str(PARTITIONS)], [["Mean accuracy", *_percent(np.mean(figures, axis=0))]]
        )


def _partitioned(batch: Batch) -> np.ndarray:
    """Which rows are right when each partition gets a share of them, and all the answers."""
    config = OperatorConfig(learner=LEARNER, label_budget=BUDGET)
    operators = [Operator(config, partition, PARTITIONS) for partition in range(PARTITIONS)]
    homes = np.random.default_rng(0).integers(PARTITIONS, size=len(batch))
    right = np.zeros(len(batch), bool)
    due: deque[tuple[int, Labelled]] = deque()

    def step(operator: Operator, entry: Entry, row: int) -> Output:
        """An answer, too, can close a chunk and so lead to requests."""
        output = operator.step(entry)
        for asked in output.asked:
            answers = batch[asked.batch.ids.astype(int)]
            due.append((row + DELAY, Labelled(0.0, answers, asked.at_random, operator.partition)))
        return output

    for start in range(0, len(batch), DEFAULT_CHUNK):
        rows = np.arange(start, min(start + DEFAULT_CHUNK, len(batch)))
        for home, operator in enumerate(operators):
            own = rows[homes[rows] == home]
            output = step(operator, Records(0.0, batch[own].with_labels(None)), start)
            right[own] = np.array(output.predictions, object) == batch.labels[own]
        while due and due[0][0] <= start:
            _, answers = due.popleft()
            for operator in operators:
                step(operator, answers, start)
    return right


def _percent(values: object) -> list[str]:
    return [f"{value:.2%}" for value in np.asarray(values)]


def main() -> None:
    sections = ("policies", "budgets", "partitions")
    parser = tables.parser(__doc__)
    parser.add_argument("--only", choices=sections, action="append")
    parser.add_argument("--seeds", type=int, default=15)
    options = parser.parse_args()
    study = Study(options.data, options.seeds)
    for section in options.only or sections:
        publish("labels", section, getattr(study, section)())


if __name__ == "__main__":
    main()
