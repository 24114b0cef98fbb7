"""The speed of fuzzy-art and dvfa beside artlib's, on the same rows with the same vigilances.

With --untuned, how well dvfa finds the classes of the public tables with no settings.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import artlib
import numpy as np
from artlib.optimized.backends.cpp.FuzzyART import FuzzyART as NativeFuzzyART
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

from benchmarks import tables
from benchmarks.report import publish, table
from driftmill.config import OperatorConfig
from driftmill.learners import DVFA, FuzzyART
from driftmill.offline import play as play_stream
from driftmill.operator import Operator

CHUNK = 100
REPEATS = 3
NO_CAP = 3000
"""More categories than any run here makes, since artlib has no cap."""
UNTUNED_ROWS = 10_000
TABLES = {
    "used in tuning": "biodeg elec2 iscx_nonvpn_15s isolet1 madelon nsl_kdd_train20 optdigits penbased ring "
    "segment shuttle weather",
    "held out": "cicids2017_sample covertype insects_gradual_balanced nsl_kdd_test semeion spambase",
}
Contest = tuple[str, str, Callable[[], Any], Callable[[], Any]]


def dvfa(upper: float, lower: float) -> Contest:
    return (
        f"dvfa ({upper}, {lower})",
        "DualVigilanceART",
        lambda: DVFA(upper, lower, "full", max_categories=NO_CAP, rescale=False),
        lambda: artlib.DualVigilanceART(artlib.FuzzyART(upper, 0.001, 1.0), lower),
    )


def fuzzy_art(vigilance: float) -> Contest:
    return (
        f"fuzzy-art ({vigilance})",
        "FuzzyART, C++",
        lambda: FuzzyART(vigilance, max_categories=NO_CAP, rescale=False),
        lambda: NativeFuzzyART(vigilance, 0.001, 1.0),
    )


CASES = [
    ("shape_atom", 800, dvfa(0.98, 0.92)),
    ("penbased", 2000, dvfa(0.95, 0.85)),
    ("optdigits", 1000, dvfa(0.9, 0.85)),
    ("penbased", 10_000, fuzzy_art(0.8)),
    ("optdigits", 5000, fuzzy_art(0.75)),
]


def play(model: Any, x: np.ndarray) -> tuple[float, np.ndarray]:
    """The CPU seconds to predict and then learn each chunk, and the predictions."""
    predicted, started = [], time.process_time()
    for start in range(0, len(x), CHUNK):
        if start:
            predicted.append(model.predict(x[start : start + CHUNK]))
        model.partial_fit(x[start : start + CHUNK])
    return time.process_time() - started, np.concatenate(predicted)


def compare(x: np.ndarray, contest: Contest) -> list[object]:
    name, rival, ours, theirs = contest
    play(ours(), x[: 2 * CHUNK])
    coded = np.hstack([x, 1 - x])
    models = [ours() for _ in range(REPEATS)]
    runs = [(play(model, x), play(theirs(), coded)) for model in models]
    mine, other = np.median([(a[0], b[0]) for a, b in runs], axis=0)
    agreement = adjusted_rand_score(runs[0][0][1], runs[0][1][1])
    speeds = (f"{len(x) / seconds:,.0f}" for seconds in (mine, other))
    return [name, rival, len(models[0].weights_), *speeds, f"{other / mine:,.1f}", f"{agreement:.3f}"]


def report_untuned(data: Path) -> None:
    rows = []
    for part, names in TABLES.items():
        scores = []
        for name in names.split():
            batch, operator = tables.load(name, UNTUNED_ROWS, data), Operator(OperatorConfig(learner="dvfa"))
            said = [guess for _, output in play_stream(operator, [batch]) for guess in output.predictions]
            scores.append(adjusted_rand_score(batch.labels[CHUNK:], said[CHUNK:]))
            rows.append([name, f"{scores[-1]:.2f}", str(operator.status().clusters)])
        rows.append([f"**Mean, {part}**", f"{np.mean(scores):.3f}", ""])
    publish("papers/fuzzy-art", "untuned-dvfa", table(["Data", "ARI", "Clusters"], rows))


def main() -> None:
    parser = tables.parser(__doc__)
    parser.add_argument("--untuned", action="store_true", help="measure dvfa's accuracy instead of speed")
    arguments = parser.parse_args()
    data = arguments.data
    if arguments.untuned:
        with threadpool_limits(1):
            report_untuned(data)
        return
    rows = []
    with threadpool_limits(1):
        for name, count, contest in CASES:
            x = minmax_scale(tables.load(name, count, data).rows.numbers).clip(0, 1)
            rows.append([f"{name}, {count:,} rows", *compare(x, contest)])
    header = ["Data", "Learner", "artlib", "Categories", "Rows/CPU-s", "artlib's", "Ratio", "Agreement (ARI)"]
    publish("benchmarks", "art", table(header, rows))


if __name__ == "__main__":
    main()
