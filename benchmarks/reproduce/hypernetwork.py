"""The hypernetwork paper's experiments: ten tables against online rivals, and noisy labels."""

from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks import tables
from benchmarks.report import publish, table
from benchmarks.reproduce.findings import percent, plot, verdicts
from benchmarks.reproduce.ranking import rank
from driftmill.learners import Hypernetwork

PAGE = "papers/hypernetwork"
WINDOW, BUFFER = 500, 2000
TEN = "biodeg isolet1 madelon optdigits penbased ring segment semeion shuttle spambase".split()  # noqa: SIM905
TEN_ROWS, TEN_SHUFFLES = 2000, 10
DIGITS = ("optdigits", "penbased")
NOISES = (0.0, 0.1, 0.2, 0.3)
WHOLE_SHUFFLES = 2
SIGNIFICANCE = 0.05


class Standardised:
    """A scikit-learn classifier on z-scores: incremental if it can be, else refitted on the newest rows."""

    def __init__(self, model: Any) -> None:
        self.model, self.scaler = model, StandardScaler()
        self.windows: list[tuple[np.ndarray, np.ndarray]] = []

    def partial_fit(self, x: np.ndarray, y: np.ndarray, classes: np.ndarray) -> None:
        self.scaler.partial_fit(x)
        if hasattr(self.model, "partial_fit"):
            self.model.partial_fit(self.scaler.transform(x), y, classes)
        else:
            self.windows = [*self.windows, (x, y)][-BUFFER // WINDOW :]
            x, y = map(np.concatenate, zip(*self.windows, strict=True))
            self.model.fit(self.scaler.transform(x), y)

    def predict(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):  # Naive Bayes takes the log of an unseen class's prior.
            return self.model.predict(self.scaler.transform(x))


RIVALS: dict[str, Callable[[], Any]] = {
    "Naive Bayes": lambda: Standardised(GaussianNB(var_smoothing=1e-2)),
    "5 neighbours": lambda: Standardised(KNeighborsClassifier(5, algorithm="brute")),
    "Linear SVM": lambda: Standardised(SGDClassifier(alpha=0.01, average=True, random_state=0)),
    "Decision tree": lambda: Standardised(DecisionTreeClassifier(min_samples_leaf=3, random_state=0)),
}
COMPARED = {"Projected": Hypernetwork, "Raw": partial(Hypernetwork, mode="raw"), **RIVALS}
UNDER_NOISE = {
    "Projected": Hypernetwork,
    "Raw, alpha 0.5": partial(Hypernetwork, mode="raw", alpha=0.5),
    "Naive Bayes": RIVALS["Naive Bayes"],
    "5 neighbours": RIVALS["5 neighbours"],
}
PARTS = {
    "Projected": Hypernetwork,
    "Projected, edges alone vote": partial(Hypernetwork, projection_vote=0),
    "Projected, projection alone votes": partial(Hypernetwork, projection_vote=1e9, generations=0),
    "Raw": partial(Hypernetwork, mode="raw"),
    "Raw, no evolution": partial(Hypernetwork, mode="raw", generations=0),
}


def read(name: str, data: Path) -> tuple[np.ndarray, np.ndarray]:
    batch = tables.load(name, None, data)
    return batch.rows.numbers, np.unique(batch.labels.astype(str), return_inverse=True)[1]


def error(
    learner: Any, x: np.ndarray, y: np.ndarray, seed: int, noise: float = 0, rows: int | None = None
) -> float:
    """Test-then-train by windows, the first unscored. `noise` is the share of wrong training labels."""
    rng, classes = np.random.default_rng(seed), np.arange(y.max() + 1)
    order = rng.permutation(len(y))[:rows]
    x, y = x[order], y[order]
    taught = (y + (rng.random(len(y)) < noise) * rng.integers(1, len(classes), len(y))) % len(classes)
    wrong = 0
    for start in range(WINDOW, len(y), WINDOW):
        learner.partial_fit(x[start - WINDOW : start], taught[start - WINDOW : start], classes)
        wrong += np.count_nonzero(learner.predict(x[start : start + WINDOW]) != y[start : start + WINDOW])
    return wrong / (len(y) - WINDOW)


def errors(learners: dict[str, Any], x: np.ndarray, y: np.ndarray, shuffles: int, **how: Any) -> np.ndarray:
    """A row for each learner and a column for each shuffle."""
    return np.array(
        [[error(make(), x, y, seed, **how) for seed in range(shuffles)] for make in learners.values()]
    )


def report_ten_tables(data: Path) -> list[tuple[str, str, Any]]:
    runs = np.array([errors(COMPARED, *read(name, data), TEN_SHUFFLES, rows=TEN_ROWS) for name in TEN])
    means = runs.mean(axis=2)
    ranks, friedman_p, hommel_p = rank(means)
    rows = [[name, *map(percent, run)] for name, run in zip(TEN, runs, strict=True)]
    rows.append(["Mean rank", *(f"{value:.1f}" for value in ranks)])
    rows.append(["Hommel's p against Projected", "", *(f"{p:.2g}" for p in hommel_p)])
    publish(PAGE, "ten-tables", table(["Table", *COMPARED], rows))
    bayes = list(COMPARED).index("Naive Bayes")
    beaten = (hommel_p < SIGNIFICANCE) & (ranks[1:] > ranks[0])
    rivals_beaten = beaten[-len(RIVALS) :].sum()
    return [
        ("The learners differ (Friedman)", f"p = {friedman_p:.2g}", friedman_p < SIGNIFICANCE),
        ("The hypernetwork ranks first", f"mean rank {ranks[0]:.1f}", ranks.argmin() == 0),
        (
            "It is significantly better than an online Bayes classifier",
            f"on {np.sum(means[:, 0] < means[:, bayes])} of {len(TEN)} tables, p = {hommel_p[bayes - 1]:.2g}",
            beaten[bayes - 1],
        ),
        (
            "It is significantly better than every rival",
            f"than {rivals_beaten} of {len(RIVALS)}",
            rivals_beaten == len(RIVALS),
        ),
    ]


def report_noise(data: Path) -> list[tuple[str, str, Any]]:
    digits = [read(name, data) for name in DIGITS]
    runs = [[errors(UNDER_NOISE, x, y, WHOLE_SHUFFLES, noise=noise) for noise in NOISES] for x, y in digits]
    means = 100 * np.mean(runs, axis=3).transpose(0, 2, 1)
    rows = [
        [f"{name}, {learner}", *(f"{value:.1f}" for value in means[which, row])]
        for (which, name), (row, learner) in product(enumerate(DIGITS), enumerate(UNDER_NOISE))
    ]
    publish(PAGE, "noise", table(["Wrong training labels", *(f"{noise:.0%}" for noise in NOISES)], rows))
    with plot("hypernetwork-noise", len(DIGITS)) as panels:
        for panel, name, lines in zip(panels, DIGITS, means, strict=True):
            for learner, line in zip(UNDER_NOISE, lines, strict=True):
                panel.plot(NOISES, line, "o-", label=learner)
            panel.set(title=name, xlabel="Share of wrong labels", ylabel="Error, %", xticks=NOISES, ylim=0)
    rise = (means[:, 0, -1] - means[:, 0, 0]).max()
    return [("Label noise of 30% costs little (at most 3 points)", f"at most {rise:.1f} points", rise <= 3)]


def report_parts(data: Path) -> list[tuple[str, str, Any]]:
    names = (*DIGITS, "spambase", "ring")
    means = 100 * np.array([errors(PARTS, *read(name, data), 1)[:, 0] for name in names]).T
    rows = [[part, *(f"{value:.1f}" for value in row)] for part, row in zip(PARTS, means, strict=True)]
    publish(PAGE, "parts", table(["Variant", *names], rows))
    whole, _, projection, raw, unevolved = means.mean(axis=1)
    return [
        (
            "The hyperedges improve on the projection (by half a point)",
            f"{whole:.1f}% against {projection:.1f}%",
            projection - whole >= 0.5,
        ),
        ("The projection lowers the error", f"{whole:.1f}% against {raw:.1f}%", raw - whole >= 0.5),
        ("Evolution lowers it in raw mode", f"{raw:.1f}% against {unevolved:.1f}%", unevolved - raw >= 0.5),
    ]


def main() -> None:
    data = tables.parser(__doc__).parse_args().data
    with threadpool_limits(1):
        publish(
            PAGE, "claims", verdicts([*report_ten_tables(data), *report_noise(data), *report_parts(data)])
        )


if __name__ == "__main__":
    main()
