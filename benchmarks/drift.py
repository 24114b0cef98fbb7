"""Drift alarms on generated streams, beside River's ADWIN; and what the actions are worth on real ones."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from river.drift import ADWIN

from benchmarks import drift_streams as streams
from benchmarks import tables
from benchmarks.playing import Played, played
from benchmarks.report import publish, table
from driftmill.config import DEFAULT_CHUNK
from driftmill.events import ALARM_KINDS
from driftmill.rows import Batch

CHANGES = 3
SPACING = 3000
WITHIN = 500
LABELLED = (streams.sea, streams.hyperplane, streams.stagger, streams.swapped_classes)
UNLABELLED = (streams.moved_field, streams.category_mix, streams.vanishing_field)


@dataclass
class Tally:
    changes: int = 0
    delays: list[int] = field(default_factory=list)
    """Of the changes that were flagged in time."""
    once: int = 0
    steady_rows: int = 0
    false_alarms: int = 0

    def add_drifting(self, alarms: list[int], changes: list[int], rows: int) -> None:
        for change, end in zip(changes, [*changes[1:], rows], strict=True):
            own = [row - change for row in alarms if change < row <= end]
            self.changes += 1
            if own and own[0] <= WITHIN:
                self.delays.append(own[0])
                self.once += len(own) == 1

    def add_steady(self, alarms: list[int], rows: int) -> None:
        self.steady_rows += rows
        self.false_alarms += len(alarms)

    def cells(self) -> list[str]:
        return [
            f"{len(self.delays) / self.changes:.1%}",
            f"{self.once / self.changes:.1%}",
            f"{statistics.median(self.delays):.0f}" if self.delays else "",
            f"{100_000 * self.false_alarms / self.steady_rows:.2f}",
        ]


def adwin_alarms(series: list[np.ndarray], rises_only: bool) -> list[int]:
    """The rows at which River's ADWIN, with its defaults, fires on any of the series."""
    rows = set()
    for values in series:
        detector = ADWIN()
        for row, value in enumerate(values.tolist(), 1):
            before = detector.estimation
            detector.update(value)
            if detector.drift_detected and (detector.estimation > before or not rises_only):
                rows.add(row)
    return sorted(rows)


def input_series(batch: Batch) -> list[np.ndarray]:
    """For ADWIN: each number scaled to about 0 to 1, or whether it is missing; each category as a flag."""
    series = [column == column[0] for column in batch.rows.categories.T]
    for column in batch.rows.numbers.T:
        low, high = np.nanmin(column[:1000]), np.nanmax(column[:1000])
        series.append(np.isnan(column) if np.isnan(column).any() else (column - low) / (high - low))
    return [values.astype(float) for values in series]


def both_alarms(batch: Batch, learner: str, labelled: bool) -> tuple[list[int], list[int]]:
    if not labelled:
        return played(batch.with_labels(None), learner).alarms, adwin_alarms(input_series(batch), False)
    # ADWIN watches a model that nothing helps, or the actions would cut short the errors that it needs.
    run = played(batch, learner)
    unaided = played(batch, learner, adapt=False) if len(run.events) > len(run.alarms) else run
    # The first chunk has no predictions.
    wrong = ~unaided.right[DEFAULT_CHUNK:]
    return run.alarms, [DEFAULT_CHUNK + row for row in adwin_alarms([wrong.astype(float)], True)]


def detection(learner: str, seeds: int, steady_rows: int) -> str:
    lines, totals = [], (Tally(), Tally())
    for maker in (*LABELLED, *UNLABELLED):
        tallies, rows = (Tally(), Tally()), (CHANGES + 1) * SPACING
        for seed in range(seeds):
            jitter = np.random.default_rng(seed).integers(500, size=CHANGES)
            changes = (SPACING * np.arange(1, CHANGES + 1) + jitter).tolist()
            drifting = both_alarms(streams.stream(maker, seed, rows, changes), learner, maker in LABELLED)
            steady = both_alarms(
                streams.stream(maker, seeds + seed, steady_rows, []), learner, maker in LABELLED
            )
            for side in range(2):
                for tally in (tallies[side], totals[side]):
                    tally.add_drifting(drifting[side], changes, rows)
                    tally.add_steady(steady[side], steady_rows)
        name = maker.__name__.replace("_", " ") + ("" if maker in LABELLED else ", no labels")
        lines.append([name, *_paired(tallies)])
    lines.append(["**all**", *_paired(totals)])
    header = [
        "Stream",
        f"Flagged within {WITHIN} rows",
        "And only once",
        "Median delay",
        "False in 100,000 rows",
    ]
    caption = (
        f"driftmill / ADWIN, with `{learner}`: {seeds} seeds, {totals[0].changes} changes, "
        f"{totals[0].steady_rows:,} stationary rows."
    )
    return f"{caption}\n\n{table(header, lines)}"


def _paired(tallies: tuple[Tally, Tally]) -> list[str]:
    return [f"{ours} / {theirs or '-'}" for ours, theirs in zip(*(t.cells() for t in tallies), strict=True)]


def actions(data: Path) -> str:
    learners, lines, scores = ("auto", "randpg"), [], []
    for name in tables.TWELVE:
        batch = tables.load(name, data=data)
        runs = [played(batch, learner, adapt=adapt) for learner in learners for adapt in (False, True)]
        scores.append([run.accuracy(DEFAULT_CHUNK) for run in runs])
        lines.append([name, f"{len(batch):,}", *_alarm_counts(runs[1]), *(f"{s:.2%}" for s in scores[-1])])
    lines.append(["**mean**", "", *[""] * len(ALARM_KINDS), *(f"{s:.2%}" for s in np.mean(scores, axis=0))])
    compared = [title for learner in learners for title in (f"`{learner}` alone", "With actions")]
    return table(["Stream", "Rows", *(f"`{kind}`" for kind in ALARM_KINDS), *compared], lines)


def _alarm_counts(run: Played) -> list[int]:
    return [sum(event.kind == kind for event in run.events) for kind in ALARM_KINDS]


def main() -> None:
    parser = tables.parser(__doc__)
    parser.add_argument("--only", choices=["detection", "actions"])
    parser.add_argument("--learner", default="auto", help="whose errors are watched")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--steady-rows", type=int, default=10_000, help="stationary rows a seed and stream")
    options = parser.parse_args()
    if options.only != "actions":
        publish("drift", "detection", detection(options.learner, options.seeds, options.steady_rows))
    if options.only != "detection":
        publish("drift", "actions", actions(options.data))


if __name__ == "__main__":
    main()
