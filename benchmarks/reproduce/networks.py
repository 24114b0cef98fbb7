"""The random-projection paper's experiments: PlaneLine, and flow data at 20 to 50% training size."""

import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import tables
from benchmarks.report import publish, table
from benchmarks.reproduce.findings import percent, plot, verdicts
from driftmill.learners.registry import learner_class, make_learner
from driftmill.model.encoder import Encoder

PAGE = "papers/randpg"
NAMES = {"pg": "PG", "randpg": "RandPG", "elm": "ELM"}
PAPER_FORM: dict[str, dict[str, Any]] = {
    "pg": {"ridge": 0, "rounds": 100},
    "randpg": {"ridge": 0, "focus": False},
    "elm": {"ridge": 0},
}
PLANE_LINE_FORM = PAPER_FORM | {"pg": PAPER_FORM["pg"] | {"width": 0.25, "starts": 10}}
PLANE_LINE_NODES = (2, 6, 20)
PLANE_LINE_REPEATS = 50
FLOWS = ("nsl_kdd_train20", "iscx_nonvpn_15s")
SHARES = (0.2, 0.3, 0.4, 0.5)
FLOW_REPEATS = 3


def plane_line(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """100 points near a line and 100 near a plane that it crosses, in random order."""
    t, u, v = rng.uniform([-3, -3, -2], [4, 3, 3], (100, 3)).T
    noise = rng.uniform(-0.3, 0.3, (3, 100))
    line = np.column_stack([t, 1.7 * t + noise[0], -1.7 * t + noise[1]])
    plane = np.column_stack([u, v, -1 - u - v + noise[2]])
    order = rng.permutation(200)
    return np.vstack([line, plane])[order], order // 100


def plane_line_accuracies(name: str, repeats: int = PLANE_LINE_REPEATS, **settings: Any) -> np.ndarray:
    accuracies = []
    for seed in range(repeats):
        x, y = plane_line(np.random.default_rng(seed))
        learner = learner_class(name)(random_state=seed, **settings)
        accuracies.append(learner.fit(x[:100], y[:100]).score(x[100:], y[100:]))
    return np.array(accuracies)


def flow_results(flows: str, data: Path) -> np.ndarray:
    """Accuracy and training seconds, by share, repeat, form (the paper's, the default) and learner."""
    batch = tables.load(flows, None, data)
    _, y = np.unique(batch.labels.astype(str), return_inverse=True)
    results = np.empty((2, len(SHARES), FLOW_REPEATS, 2, len(NAMES)))
    for (size, share), seed in product(enumerate(SHARES), range(FLOW_REPEATS)):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [int(share * len(y))])
        x = Encoder(batch.rows[train]).transform(batch.rows)
        x_train, x_test = x[train], x[test]
        for form, (column, name) in product(range(2), enumerate(NAMES)):
            settings = {} if form else PAPER_FORM[name] | {"nodes": "classes"}
            learner: Any = make_learner(name, settings | {"random_state": seed})
            learner.n_classes_ = int(y.max()) + 1
            start = time.process_time()
            learner.rebuild(x_train, y[train])
            seconds = time.process_time() - start
            accuracy = (learner.estimate(x_test)[0].argmax(axis=1) == y[test]).mean()
            results[:, size, seed, form, column] = accuracy, seconds
    return results


def report_plane_line() -> list[tuple[str, str, Any]]:
    runs = {
        str(nodes): [plane_line_accuracies(name, nodes=nodes, **PLANE_LINE_FORM[name]) for name in NAMES]
        if nodes == 2
        else [
            None,
            *(plane_line_accuracies(name, nodes=nodes, **PAPER_FORM[name]) for name in ("randpg", "elm")),
        ]
        for nodes in PLANE_LINE_NODES
    }
    runs["200, all defaults"] = [plane_line_accuracies(name) for name in NAMES]
    rows = [[nodes, *("" if run is None else percent(run) for run in row)] for nodes, row in runs.items()]
    publish(PAGE, "plane-line", table(["Nodes", *NAMES.values()], rows))
    pg, randpg, elm = (100 * np.mean(run) for run in runs["2"])
    return [
        ("PG exceeds 95% on PlaneLine", f"{pg:.1f}%", pg > 95),
        ("On PlaneLine, PG > RandPG > ELM", f"{pg:.1f}, {randpg:.1f}, {elm:.1f}%", pg > randpg > elm),
        ("ELM gets about 86% on PlaneLine (within 3 points, at 2 nodes)", f"{elm:.1f}%", abs(elm - 86) <= 3),
    ]


def report_flows(data: Path) -> list[tuple[str, str, Any]]:
    accuracy, seconds = np.stack([flow_results(flows, data) for flows in FLOWS], axis=1)
    for form, section in enumerate(("flows-paper", "flows-default")):
        rows = [
            [
                f"{flows}, {share:.0%}",
                *map(percent, accuracy[which, size, :, form].T),
                *(f"{1000 * value:.1f}" for value in np.median(seconds[which, size, :, form], axis=0)),
            ]
            for (which, flows), (size, share) in product(enumerate(FLOWS), enumerate(SHARES))
        ]
        header = [f"{name}, {unit}" for unit in ("%", "ms") for name in NAMES.values()]
        publish(PAGE, section, table(["Data, training share", *header], rows))
    with plot("randpg-flows", len(FLOWS)) as panels:
        for panel, flows, means in zip(panels, FLOWS, 100 * accuracy.mean(axis=2), strict=True):
            for form, (column, name) in product(range(2), enumerate(NAMES.values())):
                label = f"{name}, {'defaults' if form else 'nodes = classes'}"
                panel.plot(SHARES, means[:, form, column], f"C{column}o{'-' if form else '--'}", label=label)
            panel.set(title=flows, xlabel="Training share", ylabel="Test accuracy, %", xticks=SHARES)
    return flow_claims(accuracy, seconds)


def flow_claims(accuracy: np.ndarray, seconds: np.ndarray) -> list[tuple[str, str, Any]]:
    means, spreads = 100 * accuracy.mean(axis=2), 100 * accuracy.std(axis=2)
    pg, randpg, elm = means[:, :, 0].reshape(-1, len(NAMES)).T
    times = np.median(seconds[:, :, :, 0], axis=2)
    slower = times[..., 0] / times[..., 1]
    pg_wins, elm_wins = np.sum(pg > np.maximum(randpg, elm)), np.sum(elm > randpg)
    _, randpg_spread, elm_spread = spreads[:, :, 0].mean(axis=(0, 1))
    gain = (means[:, :, 1] - means[:, :, 0]).mean()
    return [
        (
            "PG trains at least a hundred times slower than RandPG",
            f"{slower.min():.0f} to {slower.max():.0f} times",
            slower.min() >= 100,
        ),
        ("PG is the most accurate on flows", f"in {pg_wins} of {len(pg)} cases", 2 * pg_wins > len(pg)),
        ("RandPG is mostly below ELM", f"in {elm_wins} of {len(pg)} cases", 2 * elm_wins > len(pg)),
        (
            "RandPG varies more than ELM",
            f"± {randpg_spread:.1f} against ± {elm_spread:.1f}",
            randpg_spread > elm_spread,
        ),
        ("Nodes = classes suffices (within 1 point)", f"the defaults gain {gain:.1f} points", gain <= 1),
    ]


def main() -> None:
    data = tables.parser(__doc__).parse_args().data
    with threadpool_limits(1):
        publish(PAGE, "claims", verdicts([*report_plane_line(), *report_flows(data)]))


if __name__ == "__main__":
    main()
