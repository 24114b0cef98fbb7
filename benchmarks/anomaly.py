"""The anomaly learner beside River's half-space trees, with no labels and with 1% of the rows answered.

Its tables are in the folder `anomaly`, beside that of the others. In their last column, 1 is an anomaly.
"""

import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from river import anomaly, preprocessing
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks import report, tables
from driftmill.config import OperatorConfig
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import Batch, Rows

TUNED_ON = (
    "annthyroid cardio cover http mammography nslkdd5 pageblocks pendigits satellite satimage2 shuttle smtp "
    "thyroid vowels"
)
HELD_OUT = "insects_gradual_balanced iscx_nonvpn_15s isolet1 optdigits ring segment semeion spambase"
RARE_SHARE = 0.03
HELD_OUT_ROWS = 5000
UNSCORED = 500
CHUNK = 100
BUDGET = 0.01


def read(path: Path) -> tuple[Rows, np.ndarray]:
    """The rows and the last column, in the order of `evaluate --shuffle 0`."""
    if not path.exists():
        raise SystemExit(f"{path} is missing; name the folder of tables with --data or DRIFTMILL_DATA")
    table = pyarrow.csv.read_csv(path)
    table = table.take(np.random.default_rng(0).permutation(len(table)))
    *fields, label = table.schema
    words = tuple(field.name for field in fields if pa.types.is_string(field.type))
    numbers = tuple(field.name for field in fields if field.name not in words)
    matrix = Rows.from_numbers(np.column_stack([table[name].to_numpy() for name in numbers])).numbers
    categories = np.array([table[name].to_pylist() for name in words], object).reshape(-1, len(table))
    return Rows(numbers, matrix, words, categories.T.copy()), table[label.name].to_numpy()


def made_rare(rows: Rows, classes: np.ndarray) -> tuple[Rows, np.ndarray]:
    """The last class in sorted order is the anomaly, thinned to a small share of the rows."""
    is_last = classes == max(classes)
    chance = RARE_SHARE / (1 - RARE_SHARE) * (~is_last).sum() / is_last.sum()
    kept = np.flatnonzero(~is_last | (np.random.default_rng(0).random(len(rows)) < chance))[:HELD_OUT_ROWS]
    return rows[kept], is_last[kept].astype(int)


def driftmill(rows: Rows, truth: np.ndarray, budget: float | None = None) -> tuple[np.ndarray, float]:
    """A whole operator, with its reasons and drift detector. Returns the scores and the CPU-seconds."""
    batch = Batch.of(rows, range(len(rows)), truth.tolist())
    operator = Operator(OperatorConfig(learner="anomaly", chunk=CHUNK, label_budget=budget))
    start = time.process_time()
    scores = [score for _, said in play(operator, [batch], False) for score in said.columns["score"]]
    assert operator.counts["labels_learned"] <= (budget or 0) * len(rows)
    return np.array(scores, float), time.process_time() - start


def half_space_trees(rows: Rows) -> tuple[np.ndarray, float]:
    """River's defaults, on min-max scaled rows with a flag for each word."""
    records = [
        dict(zip(rows.number_names, numbers, strict=True))
        | {f"{name}={word}": 1.0 for name, word in zip(rows.category_names, words, strict=True)}
        for numbers, words in zip(rows.numbers.tolist(), rows.categories.tolist(), strict=True)
    ]
    absent = dict.fromkeys((name for record in records for name in record), 0.0)
    records = [absent | record for record in records]
    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    start = time.process_time()
    for first in range(0, len(records), CHUNK):
        scores += map(model.score_one, records[first : first + CHUNK])
        for record in records[first : first + CHUNK]:
            model.learn_one(record)
    return np.array(scores), time.process_time() - start


def measures(truth: np.ndarray, scores: np.ndarray) -> list[float]:
    return [
        measure(truth[UNSCORED:], scores[UNSCORED:]) for measure in (roc_auc_score, average_precision_score)
    ]


def compare(streams: dict[str, tuple[Rows, np.ndarray]]) -> str:
    figures, seconds = {}, np.zeros(3)
    for name, (rows, truth) in streams.items():
        runs = driftmill(rows, truth), driftmill(rows, truth, BUDGET), half_space_trees(rows)
        figures[name] = [figure for scores, _ in runs for figure in measures(truth, scores)]
        seconds += [spent for _, spent in runs]
    figures["**Mean**"] = np.mean(list(figures.values()), axis=0).tolist()
    header = ["Table", "AUC", "AP", "AUC, 1% answered", "AP, 1% answered", "River's AUC", "River's AP"]
    lines = [[name, *(f"{figure:.3f}" for figure in row)] for name, row in figures.items()]
    alone, answered, river = sum(len(truth) for _, truth in streams.values()) / seconds
    return (
        f"{report.table(header, lines)}\n\nRows a CPU-second: {alone:,.0f} with no labels, which is "
        f"{alone / river:.1f} times River's {river:,.0f}, and {answered:,.0f} with 1% answered."
    )


def main() -> None:
    data = tables.parser(__doc__).parse_args().data
    tuned = {name: read(data.resolve().parent / "anomaly" / f"{name}.csv.gz") for name in TUNED_ON.split()}
    held_out = {name: made_rare(*read(data / f"{name}.csv.gz")) for name in HELD_OUT.split()}
    rows, truth = tuned["nslkdd5"]
    # Loads the kernels.
    driftmill(rows[:1000], truth[:1000], BUDGET)
    report.publish("anomalies", "tuned", compare(tuned))
    report.publish("anomalies", "held-out", compare(held_out))


if __name__ == "__main__":
    main()
