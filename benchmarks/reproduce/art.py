"""DVFA against Fuzzy ART on five shape sets, and Fuzzy ART untuned on digits and flows."""

from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

from benchmarks import tables
from benchmarks.report import DOCS, publish, table
from benchmarks.reproduce.findings import verdicts
from driftmill.config import DEFAULT_CHUNK, OperatorConfig
from driftmill.learners import DVFA
from driftmill.offline import play
from driftmill.operator import Operator

PAGE = "papers/fuzzy-art"
SHAPES = ("spiral3", "chainlink", "atom", "target", "lsun")
UNTUNED = ("penbased", "nsl_kdd_train20", "optdigits", "segment", "iscx_nonvpn_15s")
VIGILANCES = (0.98, 0.95, 0.94, 0.92, 0.91, 0.9, 0.88, 0.86, 0.84, 0.82, 0.78, 0.7, 0.6, 0.5, 0.4)
TUNING_ORDERS, ORDERS = 3, 20
RECOVERED = 0.95
Vigilances = tuple[float, float]
Claim = tuple[str, str, bool]

_ONE = [(value, value) for value in VIGILANCES]
_TWO = [pair for pair in combinations(VIGILANCES, 2) if pair[0] in (0.98, 0.95, 0.9) and pair[1] > 0.7]
METHODS = {
    "Fuzzy ART": (_ONE, "full", False),
    "DVFA, winner only": (_TWO, "winner", False),
    "DVFA": (_TWO, "full", False),
    "DVFA, merging": (_TWO, "resonance", True),
}


def vat_order(x: np.ndarray) -> np.ndarray:
    """From one end of the longest pair, always on to the row nearest to any taken."""
    distances = squareform(pdist(x))
    order = [int(distances.max(axis=1).argmax())]
    gaps = np.full(len(x), np.inf)
    while len(order) < len(x):
        gaps = np.minimum(gaps, distances[order[-1]])
        gaps[order] = np.inf
        order.append(int(gaps.argmin()))
    return np.array(order)


def cluster(x: np.ndarray, method: str, vigilances: Vigilances) -> np.ndarray:
    _, search, merge = METHODS[method]
    return DVFA(*vigilances, search, merge, rescale=False).fit_predict(x)


def mean_ari(
    x: np.ndarray, y: np.ndarray, orders: list[np.ndarray], method: str, vigilances: Vigilances
) -> float:
    return float(np.mean([adjusted_rand_score(y[o], cluster(x[o], method, vigilances)) for o in orders]))


def tune(x: np.ndarray, y: np.ndarray, orders: list[np.ndarray], method: str) -> Vigilances:
    return max(METHODS[method][0], key=lambda pair: mean_ari(x, y, orders, method, pair))


def draw(panels: dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]) -> None:
    methods = ("Fuzzy ART", "DVFA", "DVFA, merging")
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    for method, axes in zip(methods, figure.subplots(len(methods), len(SHAPES)), strict=True):
        axes[0].set_ylabel(method)
        for shape, panel in zip(SHAPES, axes, strict=True):
            x, clusters = panels[shape, method]
            panel.scatter(x[:, 0], x[:, 1], 4, np.unique(clusters, return_inverse=True)[1] % 10, cmap="tab10")
            panel.set(xticks=[], yticks=[], title=shape if method == methods[0] else "")
    (DOCS / "images").mkdir(parents=True, exist_ok=True)
    figure.savefig(DOCS / "images" / "art-shapes.png", dpi=70)


def report_shapes(data: Path) -> list[Claim]:
    scores: dict[str, list[float]] = {}
    rows, panels = [], {}
    for shape in SHAPES:
        batch = tables.load(f"shape_{shape}", None, data)
        x, y = minmax_scale(batch.rows.numbers), np.unique(batch.labels, return_inverse=True)[1]
        shuffles = [np.random.default_rng(seed).permutation(len(y)) for seed in range(ORDERS + TUNING_ORDERS)]
        orders, tuning, vat = shuffles[:ORDERS], shuffles[ORDERS:], [vat_order(x)]
        cases = [(f"{method}, VAT order", method, vat, vat) for method in ("Fuzzy ART", "DVFA")]
        row = [shape]
        for column, method, tuned_on, scored_on in [*cases, *((m, m, tuning, orders) for m in METHODS)]:
            best = tune(x, y, tuned_on, method)
            scores.setdefault(column, []).append(mean_ari(x, y, scored_on, method, best))
            row.append(f"{scores[column][-1]:.2f} ({', '.join(map(str, dict.fromkeys(best)))})")
            panels[shape, column] = x[scored_on[0]], cluster(x[scored_on[0]], method, best)
        untuned = np.mean([adjusted_rand_score(y[o], DVFA().fit_predict(x[o])) for o in orders[:5]])
        rows.append([*row, f"{untuned:.2f}"])
    publish(PAGE, "shapes", table(["Data", *scores, "DVFA, untuned"], rows))
    draw(panels)

    def recovered(claim: str, column: str) -> Claim:
        worst, best = min(scores[column]), max(scores[column])
        return claim, f"ARI {worst:.2f} to {best:.2f}", worst >= RECOVERED

    wins = int(np.greater(scores["DVFA"], scores["Fuzzy ART"]).sum())
    return [
        recovered("DVFA recovers any shape (ARI 0.95), in VAT order", "DVFA, VAT order"),
        recovered("It does so in the random order of a stream", "DVFA"),
        recovered("It does so in random order with merging (added)", "DVFA, merging"),
        ("DVFA beats Fuzzy ART on every shuffled set", f"on {wins} of {len(SHAPES)}", wins == len(SHAPES)),
    ]


def report_untuned(data: Path) -> None:
    rows = []
    for name in UNTUNED:
        batch, operator = tables.load(name, data=data), Operator(OperatorConfig(learner="fuzzy-art"))
        said = [guess for _, output in play(operator, [batch]) for guess in output.predictions]
        rows.append([name, f"{adjusted_rand_score(batch.labels[DEFAULT_CHUNK:], said[DEFAULT_CHUNK:]):.2f}"])
    publish(PAGE, "untuned", table(["Data", "fuzzy-art: ARI"], rows))


def main() -> None:
    data = tables.parser(__doc__).parse_args().data
    with threadpool_limits(1):
        publish(PAGE, "claims", verdicts(report_shapes(data)))
        report_untuned(data)


if __name__ == "__main__":
    main()
