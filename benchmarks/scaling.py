"""How an operator's time and memory change with the length of a stream and with its width."""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import psutil

from benchmarks.report import publish, table
from driftmill import state
from driftmill.config import OperatorConfig
from driftmill.entries import Records
from driftmill.operator import Operator
from driftmill.rows import Batch, Rows

LEARNERS = ("auto", "randpg")
CHUNK, CLASSES = 100, 5
COLUMNS = (10, 30, 100, 300, 1000)
SETTLING_ROWS, TIMED_ROWS, REPEATS = 6000, 2000, 3
LONG_ROWS, LONG_COLUMNS = 30_000, 30


def chunks(columns: int) -> Iterator[Records]:
    """Endless overlapping classes. Every column bears on them, so that none can be skipped."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(CLASSES, columns)) * 2.5 / np.sqrt(columns)
    for start in range(0, 2**62, CHUNK):
        y = rng.integers(CLASSES, size=CHUNK)
        rows = Rows.from_numbers(centres[y] + rng.normal(size=(CHUNK, columns)))
        yield Records(start / 1000, Batch.of(rows, range(start, start + CHUNK), y.astype(str).tolist()))


class Run:
    def __init__(self, learner: str, columns: int) -> None:
        self.operator = Operator(OperatorConfig(learner=learner, chunk=CHUNK))
        self.entries = chunks(columns)

    def advance(self, rows: int) -> float:
        """CPU microseconds a row, without the time to make the rows."""
        seconds = 0.0
        for _ in range(rows // CHUNK):
            entry = next(self.entries)
            began = time.process_time()
            self.operator.step(entry)
            seconds += time.process_time() - began
        return 1e6 * seconds / rows

    def settled_cost(self) -> float:
        return float(np.median([self.advance(TIMED_ROWS) for _ in range(REPEATS)]))

    def megabytes(self) -> tuple[float, float]:
        """Of a snapshot, and of the whole process."""
        return len(state.dumps(self.operator)) / 1e6, psutil.Process().memory_info().rss / 1e6


def by_rows(learner: str) -> list[list[str]]:
    young, old, sizes = Run(learner, LONG_COLUMNS), Run(learner, LONG_COLUMNS), []
    for run, rows in ((young, LONG_ROWS), (old, LONG_ROWS), (old, 9 * LONG_ROWS)):
        run.advance(rows)
        sizes.append(run.megabytes())
    # In turns, so that a change in the machine's speed slows both alike.
    costs = np.median([[run.advance(TIMED_ROWS) for run in (young, old)] for _ in range(3 * REPEATS)], axis=0)
    figures = [(cost, *size) for cost, size in zip(costs, sizes[1:], strict=True)]
    titles = ("microseconds a row", "snapshot, MB", "process, MB")
    return [
        [f"{learner}: {title}", f"{early:.1f}", f"{late:.1f}", f"{late / early:.2f}"]
        for title, early, late in zip(titles, *figures, strict=True)
    ]


def by_columns(learner: str) -> list[list[str]]:
    figures = []
    for columns in COLUMNS:
        run = Run(learner, columns)
        run.advance(SETTLING_ROWS)
        figures.append((run.settled_cost(), run.megabytes()[0]))
    return [
        [f"{learner}: {title}", *(f"{value:.1f}" for value in values), f"{values[-1] / values[-3]:.1f}"]
        for title, *values in zip(("microseconds a row", "snapshot, MB"), *figures, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="accepted like every benchmark's, but the rows are generated")
    parser.parse_args()
    header = [f"{LONG_COLUMNS} columns", f"At {LONG_ROWS:,} rows", f"At {10 * LONG_ROWS:,} rows", "Ratio"]
    long = table(header, [line for learner in LEARNERS for line in by_rows(learner)])
    header = ["Columns", *(f"{columns:,}" for columns in COLUMNS), f"{COLUMNS[-1]:,} against {COLUMNS[-3]}"]
    wide = table(header, [line for learner in LEARNERS for line in by_columns(learner)])
    publish("benchmarks", "scaling", f"{long}\n\n{wide}")


if __name__ == "__main__":
    main()
