"""Speed of `randpg` and `hypernetwork` beside their peers: predict, then learn, in chunks of 100."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import tables
from benchmarks.contenders import CHUNK, Stream, race
from benchmarks.report import publish, table
from driftmill.learners.registry import make_learner
from driftmill.model.encoder import Encoder
from driftmill.rows import Batch
from driftmill.tasks.base import Predictor

NODES, REPEATS = 200, 3
RANDPG_TABLES = ("covertype", "nsl_kdd_train20", "elec2")
RANDPG_ROWS, SETTLED_ROWS, PYOSELM_ROWS = 100_000, 10_000, 4000
HYPERNETWORK_TABLES = ("optdigits", "penbased", "spambase")
HYPERNETWORK_ROWS = 4500


def rate(step: Callable[[slice], object], start: int, stop: int) -> float:
    """Rows a CPU-second."""
    began = time.process_time()
    for row in range(start, stop, CHUNK):
        step(slice(row, min(row + CHUNK, stop)))
    return (stop - start) / (time.process_time() - began)


def randpg(batch: Batch) -> Callable[[slice], None]:
    """From raw rows and labels: the encoding, its upkeep and the memory are all in the time."""
    predictor = Predictor.untrained(make_learner("randpg", {}))
    task, model = predictor.task, predictor.model

    def step(chunk: slice) -> None:
        rows = batch.rows[chunk]
        task.learn(model, rows, task.read_labels(batch.labels[chunk])[0], model.infer(rows))

    return step


def encoded(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """What the peers get ready-made, outside their time."""
    y = np.unique(batch.labels.astype(str), return_inverse=True)[1]
    return Encoder(batch.rows[:SETTLED_ROWS]).transform(batch.rows), y


def bare_products(x: np.ndarray, y: np.ndarray) -> Callable[[slice], object]:
    """XW, HU, HᵀH and HᵀY in float32: no activation, no accumulation and no solve."""
    rng, one_hot = np.random.default_rng(0), np.eye(y.max() + 1, dtype=np.float32)[y]
    inputs = rng.random((x.shape[1], NODES), np.float32)
    outputs = rng.random((NODES, one_hot.shape[1]), np.float32)

    def step(chunk: slice) -> object:
        hidden = x[chunk] @ inputs
        return hidden @ outputs, hidden.T @ hidden, hidden.T @ one_hot[chunk]

    return step


def pyoselm(x: np.ndarray, y: np.ndarray) -> Callable[[slice], None]:
    from pyoselm import OSELMClassifier

    model = OSELMClassifier(NODES, "tanh", use_woodbury=True).fit(x[:SETTLED_ROWS], y[:SETTLED_ROWS])

    def step(chunk: slice) -> None:
        model.predict(x[chunk])
        model.fit(x[chunk], y[chunk])

    return step


def randpg_rates(batch: Batch) -> Sequence[float]:
    x, y = encoded(batch)
    step, rows = randpg(batch), len(batch)
    early, settled = rate(step, 0, SETTLED_ROWS), rate(step, SETTLED_ROWS, rows)
    whole = rows / (SETTLED_ROWS / early + (rows - SETTLED_ROWS) / settled)
    bare = rate(bare_products(x, y), SETTLED_ROWS, rows)
    return whole, settled, bare, rate(pyoselm(x, y), SETTLED_ROWS, SETTLED_ROWS + PYOSELM_ROWS)


def hypernetwork_rates(batch: Batch) -> Sequence[float]:
    """Ours is the whole operator here, with its scores and drift detection."""
    return [race(name, Stream(batch))[1] for name in ("hypernetwork", "capymoa-forest")]


def typical(measure: Callable[[Batch], Sequence[float]], batch: Batch) -> np.ndarray:
    """The median of the repeats, after one that warms up numba and the JVM."""
    return np.median([measure(batch) for _ in range(1 + REPEATS)][1:], axis=0)


def report_randpg(load: Callable[..., Batch]) -> None:
    rows = []
    for name in RANDPG_TABLES:
        whole, settled, bare, peer = typical(randpg_rates, load(name, RANDPG_ROWS))
        rates = (f"{value:,.0f}" for value in (whole, settled, bare, peer))
        rows.append([name, *rates, f"{settled / bare:.2f}", f"{settled / peer:.1f}"])
    header = ["Rows a CPU-second", "randpg, from the first row", f"randpg, after {SETTLED_ROWS:,} rows"]
    header += ["Bare products", "pyoselm", "Against bare products", "Against pyoselm"]
    publish("benchmarks", "randpg", table(header, rows))


def report_hypernetwork(load: Callable[..., Batch]) -> None:
    rows = []
    for name in HYPERNETWORK_TABLES:
        own, peer = typical(hypernetwork_rates, load(name, HYPERNETWORK_ROWS))
        rows.append([name, f"{own:,.0f}", f"{peer:,.0f}", f"{own / peer:.1f}"])
    header = ["Rows a CPU-second", "hypernetwork", "CapyMOA forest, 10 trees", "Against the forest"]
    publish("benchmarks", "hypernetwork", table(header, rows))


def main() -> None:
    load = partial(tables.load, data=tables.parser(__doc__).parse_args().data)
    with threadpool_limits(1):
        report_randpg(load)
        report_hypernetwork(load)


if __name__ == "__main__":
    main()
