"""Regression: `auto` beside its peers. The streams are in the folder `regression`, beside the tables."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from lightgbm import LGBMRegressor
from river import forest, preprocessing
from sklearn import datasets
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import tables
from benchmarks.report import publish, table
from driftmill.config import Fields, OperatorConfig
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import Batch, Rows
from driftmill_producers.sources import open_source

STREAMS = (
    "abalone",
    "bike_hourly",
    "friedman_drift",
    "gas_turbine_nox",
    "kin8nm",
    "metro_traffic",
    "wine_white",
)
CHUNK = 100
_PEER_ROWS = 5000
_OTHER_ROWS = 5000
_TIMED_ROWS = 3000
PEERS: dict[str, Callable[[], Any]] = {
    "LightGBM": lambda: LGBMRegressor(n_jobs=1, verbose=-1, random_state=0),
    "extra trees": lambda: ExtraTreesRegressor(50, random_state=0),
    "neighbours": lambda: make_pipeline(StandardScaler(), KNeighborsRegressor()),
    "ridge": lambda: make_pipeline(StandardScaler(), Ridge()),
}


def _stream(path: Path, label: str = "-1", limit: int | None = None) -> Batch:
    fields = Fields(format="plain", ignore=("class",))
    return Batch.join(
        list(open_source(str(path), fields, label, limit=limit, label_is_number=True).batches())
    )


def _generated(x: np.ndarray, y: np.ndarray) -> Batch:
    return Batch.of(Rows.from_numbers(x), range(len(y)), y.tolist())


def other_streams(data: Path) -> dict[str, Batch]:
    """No default was chosen on these."""
    columns = {"weather": "feat_3", "penbased": "x8", "covertype": "Elevation", "spambase": "-2"}
    rows = _OTHER_ROWS
    return {
        "make_friedman2": _generated(*datasets.make_friedman2(rows, noise=125, random_state=0)),
        "make_friedman3": _generated(*datasets.make_friedman3(rows, noise=0.1, random_state=0)),
        "make_regression": _generated(*datasets.make_regression(rows, 100, noise=50, random_state=0)),
        **{name: _stream(data / f"{name}.csv.gz", column, rows) for name, column in columns.items()},
    }


def ours(stream: Batch, learner: str = "auto", budget: float | None = None) -> tuple[float, float]:
    """R² and coverage after the first chunk."""
    operator = Operator(OperatorConfig(learner, task="regression", label_budget=budget))
    scorer, row = operator.task.offline_scorer(), 0
    for piece, output in play(operator, [stream], budget is None):
        scorer.add(piece.labels, output, row >= CHUNK)
        row += len(piece)
    result = scorer.result(operator.status())
    return result["r2"], result["coverage"]


def _arrays(stream: Batch) -> tuple[np.ndarray, np.ndarray]:
    hot = [column[:, None] == np.unique(column) for column in stream.rows.categories.T.astype(str)]
    return np.column_stack([np.nan_to_num(stream.rows.numbers), *hot]), stream.labels.astype(float)


def refitted(stream: Batch, make: Callable[[], Any]) -> float:
    """On the last 5,000 rows: after each chunk up to row 1,000, and then every 500 rows."""
    x, y = _arrays(stream)
    starts = [*range(CHUNK, 1000, CHUNK), *range(1000, len(y), 500)]
    predictions = []
    for start, stop in zip(starts, [*starts[1:], len(y)], strict=True):
        past = slice(max(start - _PEER_ROWS, 0), start)
        predictions.append(make().fit(x[past], y[past]).predict(x[start:stop]))
    return r2_score(y[CHUNK:], np.concatenate(predictions))


def river_forest(stream: Batch) -> float:
    model, (x, y), predictions = (
        preprocessing.StandardScaler() | forest.ARFRegressor(seed=0),
        _arrays(stream),
        [],
    )
    for start in range(0, len(y), CHUNK):
        records = [dict(enumerate(row)) for row in x[start : start + CHUNK].tolist()]
        predictions += map(model.predict_one, records)
        for record, label in zip(records, y[start:].tolist(), strict=False):
            model.learn_one(record, label)
    return r2_score(y[CHUNK:], predictions[CHUNK:])


def accuracy_table(streams: dict[str, Batch]) -> str:
    lines, scores = [], []
    for title, stream in streams.items():
        theirs, peer = max((refitted(stream, make), name) for name, make in PEERS.items())
        (r2, coverage), fast, few = ours(stream), ours(stream, "randpg")[0], ours(stream, budget=0.05)[0]
        scores.append([r2, theirs, fast, few])
        lines.append(
            [title, f"{r2:.3f}", f"{coverage:.1%}", peer, f"{theirs:.3f}", f"{fast:.3f}", f"{few:.3f}"]
        )
    own, *others = (f"{mean:.3f}" for mean in np.mean(scores, axis=0))
    header = ["Stream", "`auto`", "Coverage", "Best peer", "Its R²", "`randpg`", "`auto`, 5% of labels"]
    return table(header, [*lines, ["mean", own, "", "", *others]])


def _timed(contender: Callable[[Batch], Any], stream: Batch) -> tuple[float, Any]:
    start = time.process_time()
    result = contender(stream)
    return time.process_time() - start, result


def rate_table(streams: dict[str, Batch]) -> str:
    lines = []
    for title, whole in streams.items():
        stream = whole[:_TIMED_ROWS]
        ours(stream[:500])  # Loads the kernels.
        (seconds, (r2, _)), (slow, theirs) = _timed(ours, stream), _timed(river_forest, stream)
        lines.append([title, f"{slow / seconds:.0f}", f"{r2:.3f}", f"{theirs:.3f}"])
    return table(["Stream", "`auto`'s rate over River's", "`auto`'s R²", "River's R²"], lines)


def main() -> None:
    parser = tables.parser(__doc__)
    parser.add_argument("--only", choices=["accuracy", "others", "rate"], help="one of the three tables")
    arguments = parser.parse_args()
    streams = {name: _stream(arguments.data.parent / "regression" / f"{name}.csv.gz") for name in STREAMS}
    if arguments.only in (None, "accuracy"):
        publish("regression", "accuracy", accuracy_table(streams))
    if arguments.only in (None, "others"):
        publish("regression", "others", accuracy_table(other_streams(arguments.data)))
    if arguments.only in (None, "rate"):
        publish("regression", "rate", rate_table(streams))


if __name__ == "__main__":
    main()
