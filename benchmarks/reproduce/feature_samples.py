"""The feature-samples method on four imbalanced pairs of Covertype classes, beside its baselines."""

from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import tables
from benchmarks.report import publish, table
from benchmarks.reproduce.findings import plot, verdicts
from driftmill.config import OperatorConfig
from driftmill.entries import Tick
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import Batch

PAGE = "papers/feature-samples"
PAIRS = ("1v7", "2v6", "2v5", "2v3")
"""The majority class, then the minority."""
CHUNKS = (500, 1000, 2000)
DRAWS = 3
ROWS = 30_000
BALANCED_HEAD = 15_120
"""The file starts with a class-balanced sample, unlike the rest."""
LABEL_SHARE = 0.15
RETRAINED, FULL = "All labels, SVM refitted each chunk", "All labels, memory"
PAPER, PAPER_RANDOM = "Paper", "Paper, random requests"
MEMORY, MEMORY_RANDOM = "Memory", "Memory, random requests"
Claim = tuple[str, str, bool]


class Result(NamedTuple):
    accuracy: float
    g_mean: float
    labels: float


Results = dict[tuple[str, str, int], Result]
"""Means in percent, by learner, pair and chunk size."""


def draw(covertype: Batch, pair: str, seed: int) -> Batch:
    """Random rows of two classes, in the order of the file."""
    rows = np.flatnonzero(np.isin(covertype.labels, pair.split("v")))
    rows = np.random.default_rng(seed).permutation(rows[rows >= BALANCED_HEAD])
    return covertype[np.sort(rows[:ROWS])]


def scored(stream: Batch, predictions: np.ndarray, chunk: int, labels: float) -> Result:
    truth = stream.labels[chunk:]
    correct = predictions[chunk:] == truth
    recalls = [correct[truth == label].mean() for label in np.unique(truth)]
    return Result(100 * correct.mean(), 100 * np.sqrt(np.prod(recalls)), 100 * labels / len(stream))


def refit_each_chunk(stream: Batch, chunk: int) -> Result:
    """The paper's baseline, from scikit-learn alone. A chunk of one class leaves the model as it is."""
    x, y = stream.rows.numbers, stream.labels
    predictions, scaler, model = np.full(len(y), y[0], object), MinMaxScaler(), None
    for start in range(chunk, len(y), chunk):
        last, this = slice(start - chunk, start), slice(start, start + chunk)
        scaler.partial_fit(x[last])
        if len(set(y[last])) == 2:
            scale = scaler.scale_.copy()
            model = SVC(C=10, gamma=1 / (x[last] * scale).var(axis=0).sum(), class_weight="balanced")
            model.fit(x[last] * scale, y[last])
        if model:
            predictions[this] = model.predict(x[this] * scale)
    return scored(stream, predictions, chunk, len(y))


def stream_through(
    stream: Batch, chunk: int, method: str, share: float | None = None, policy: str | None = None
) -> Result:
    """Uses at most `share` of the labels, counting the budget's head start of one chunk."""
    budget = None if share is None else max(share - chunk / len(stream), 0.001)
    settings = {"method": method}
    operator = Operator(
        OperatorConfig(
            learner="feature-samples",
            settings=settings,
            chunk=chunk,
            label_budget=budget,
            label_policy=policy,
        )
    )
    said = [guess for _, output in play(operator, [stream], share is None) for guess in output.predictions]
    operator.step(Tick(operator.time, quiet=True))
    return scored(stream, np.array(said, object), chunk, operator.counts["labels_learned"])


def compare(stream: Batch, chunk: int) -> dict[str, Result]:
    results = {RETRAINED: refit_each_chunk(stream, chunk), FULL: stream_through(stream, chunk, "memory")}
    for name, baseline, method in ((PAPER, PAPER_RANDOM, "paper"), (MEMORY, MEMORY_RANDOM, "memory")):
        results[name] = stream_through(stream, chunk, method, LABEL_SHARE)
        results[baseline] = stream_through(stream, chunk, method, results[name].labels / 100, "random")
    return results


def measure(covertype: Batch) -> Results:
    results = {}
    for pair in PAIRS:
        streams = [draw(covertype, pair, seed) for seed in range(DRAWS)]
        for chunk in CHUNKS:
            runs = [compare(stream, chunk) for stream in streams]
            for name in runs[0]:
                results[name, pair, chunk] = Result(*np.mean([run[name] for run in runs], axis=0))
    return results


def report(results: Results) -> None:
    names = list(dict.fromkeys(name for name, _, _ in results))
    rows = []
    for chunk, name in product(CHUNKS, names):
        cells = [results[name, pair, chunk] for pair in PAIRS]
        scores = (f"{cell.accuracy:.1f} / {cell.g_mean:.1f}" for cell in cells)
        rows.append([name, chunk, *scores, f"{max(cell.labels for cell in cells):.1f}"])
    publish(PAGE, "covertype", table(["Learner", "Chunk", *PAIRS, "Most labels, %"], rows))
    with plot("feature-samples", len(PAIRS)) as panels:
        panels[0].set_ylabel("G-mean, %")
        for panel, pair in zip(panels, PAIRS, strict=True):
            for name in names:
                g_means = [results[name, pair, chunk].g_mean for chunk in CHUNKS]
                panel.plot(list(map(str, CHUNKS)), g_means, "o--" if "random" in name else "o-", label=name)
            panel.set(title=pair, xlabel="rows in a chunk", ylim=(0, 100))


def judge(results: Results) -> list[Claim]:
    def lead(name: str, rival: str, field: str, pairs: tuple[str, ...] = PAIRS) -> np.ndarray:
        cells = product(pairs, CHUNKS)
        return np.array(
            [getattr(results[name, *at], field) - getattr(results[rival, *at], field) for at in cells]
        )

    def close(claim: str, gaps: np.ndarray) -> Claim:
        return claim, f"{gaps.min():+.1f} to {gaps.max():+.1f} points", bool(gaps.min() >= -5)

    def better(claim: str, gaps: np.ndarray) -> Claim:
        wins = int((gaps > 0).sum())
        return claim, f"{gaps.mean():+.1f} points; ahead in {wins} of {len(gaps)}", wins >= 0.75 * len(gaps)

    two = PAIRS[:2]
    return [
        close("The paper's method matches full labelling in accuracy", lead(PAPER, RETRAINED, "accuracy")),
        close("It matches full labelling in G-mean", lead(PAPER, RETRAINED, "g_mean")),
        better("Its requests beat random ones in G-mean", lead(PAPER, PAPER_RANDOM, "g_mean")),
        better("Memory (added) beats the paper's method in G-mean", lead(MEMORY, PAPER, "g_mean")),
        close(
            "Memory matches the refitted SVM's G-mean on 1v7 and 2v6", lead(MEMORY, RETRAINED, "g_mean", two)
        ),
        close("It matches its own with all labels on 1v7 and 2v6", lead(MEMORY, FULL, "g_mean", two)),
        close("It matches the refitted SVM's on all four pairs", lead(MEMORY, RETRAINED, "g_mean")),
        better("Its requests beat random ones in G-mean", lead(MEMORY, MEMORY_RANDOM, "g_mean")),
    ]


def main() -> None:
    data = tables.parser(__doc__).parse_args().data
    with threadpool_limits(1):
        results = measure(tables.load("covertype", None, data))
    report(results)
    publish(PAGE, "claims", verdicts(judge(results)))


if __name__ == "__main__":
    main()
