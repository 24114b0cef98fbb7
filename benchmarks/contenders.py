"""Our classifiers and their peers behind one interface: predict a chunk, then learn it.

A contender is a generator. It first prepares its own form of the rows, which is not timed, and yields None.
Then it yields the predicted classes of each chunk, -1 where it has none.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier

from driftmill.config import OperatorConfig
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import Batch

CHUNK = 100
WINDOW = 5000
TREES = 10
Predictions = Iterator[Sequence[int] | np.ndarray | None]


@dataclass
class Stream:
    batch: Batch

    def __post_init__(self) -> None:
        self.labels, self.y = np.unique(self.batch.labels.astype(str), return_inverse=True)
        self.chunks = [slice(start, start + CHUNK) for start in range(0, len(self.y), CHUNK)]

    def one_hot(self) -> np.ndarray:
        rows = self.batch.rows
        return np.column_stack(
            [rows.numbers, *(words[:, None] == np.unique(words) for words in rows.categories.T)]
        )


def ours(learner: str, stream: Stream) -> Predictions:
    """The whole operator, from raw rows: encoding, scores and drift detection are in the time."""
    operator = Operator(OperatorConfig(learner=learner, chunk=CHUNK))
    index = {None: -1} | {label: number for number, label in enumerate(stream.labels.tolist())}
    yield None
    for _, output in play(operator, [stream.batch]):
        yield [index[label] for label in output.predictions]


def river(is_forest: bool, stream: Stream) -> Predictions:
    """Categories are one-hot, since a nominal field would take its trees off their fast path in Rust."""
    from river import forest, tree

    model: Any = forest.ARFClassifier(TREES, seed=0) if is_forest else tree.HoeffdingTreeClassifier()
    x, y = stream.one_hot(), stream.y.tolist()
    names = [f"x{column}" for column in range(x.shape[1])]
    rows = [dict(zip(names, row, strict=True)) for row in x.tolist()]
    yield None
    for chunk in stream.chunks:
        yield [-1 if guess is None else guess for guess in map(model.predict_one, rows[chunk])]
        for row, label in zip(rows[chunk], y[chunk], strict=True):
            model.learn_one(row, label)


def capymoa(name: str, stream: Stream) -> Predictions:
    from capymoa import classifier
    from capymoa.core import LabeledInstance
    from capymoa.stream import Schema

    rows = stream.batch.rows
    coded = [np.unique(words, return_inverse=True) for words in rows.categories.T]
    values = {field: list(found) for field, (found, _) in zip(rows.category_names, coded, strict=True)}
    values["class"] = [str(number) for number in range(len(stream.labels))]
    schema = Schema.from_custom([*rows.number_names, *rows.category_names, "class"], "class", values)
    x = np.column_stack([rows.numbers, *(codes for _, codes in coded)])
    instances = [LabeledInstance.from_array(schema, *pair) for pair in zip(x, stream.y.tolist(), strict=True)]
    for instance in instances:
        _ = instance.java_instance
    model = getattr(classifier, name)(schema, ensemble_size=TREES)
    yield None
    for chunk in stream.chunks:
        yield [-1 if guess is None else guess for guess in map(model.predict, instances[chunk])]
        for instance in instances[chunk]:
            model.train(instance)


def vowpal_wabbit(options: str, stream: Stream) -> Predictions:
    from vowpalwabbit import Workspace

    lines = [
        "|f " + " ".join(f"c{column}:{value}" for column, value in enumerate(row) if value)
        for row in stream.one_hot().tolist()
    ]
    labelled = [f"{label + 1} {line}" for label, line in zip(stream.y, lines, strict=True)]
    model = Workspace(f"--oaa {max(len(stream.labels), 2)} --quiet {options}")
    yield None
    for chunk in stream.chunks:
        yield [model.predict(line) - 1 for line in lines[chunk]]
        for line in labelled[chunk]:
            model.learn(line)


def artlib(stream: Stream) -> Predictions:
    """It needs every value within 0 to 1, so it is given the whole stream's ranges in advance."""
    from artlib import FuzzyARTMAP

    x = stream.one_hot()
    x = (x - x.min(axis=0)) / np.maximum(np.ptp(x, axis=0), 1e-12)
    x = np.hstack([x, 1 - x])
    model = FuzzyARTMAP(rho=0.75, alpha=1e-3, beta=1.0)
    yield None
    for chunk in stream.chunks:
        yield model.predict(x[chunk]) if chunk.start else np.full(len(x[chunk]), -1)
        model.partial_fit(x[chunk], stream.y[chunk])


def neighbours(stream: Stream) -> Predictions:
    """Scaled to the window's ranges; first logged, if the first chunk looks like counts."""
    x = stream.one_hot()
    if x[:CHUNK].max() > 100 and x[:CHUNK].min() >= -1:
        x = np.log1p(np.maximum(x, 0))
    model = KNeighborsClassifier(3, weights="distance", algorithm="brute")
    yield None
    yield np.full(len(x[:CHUNK]), -1)
    for chunk in stream.chunks[1:]:
        window = slice(max(chunk.start - WINDOW, 0), chunk.start)
        ranges = np.ptp(x[window], axis=0)
        ranges[ranges == 0] = 1
        yield model.fit(x[window] / ranges, stream.y[window]).predict(x[chunk] / ranges)


def extra_trees(stream: Stream) -> Predictions:
    """Refitted on every chunk up to row 1,000, and then on every fifth."""
    x, model = stream.one_hot(), ExtraTreesClassifier(30, random_state=0)
    yield None
    yield np.full(len(x[:CHUNK]), -1)
    for chunk in stream.chunks[1:]:
        if chunk.start <= 1000 or chunk.start % 500 == 0:
            window = slice(max(chunk.start - WINDOW, 0), chunk.start)
            model.fit(x[window], stream.y[window])
        yield model.predict(x[chunk])


def is_boosting_due(rows: int, fitted_rows: int) -> bool:
    """On every chunk up to row 1,000, and then whenever the rows have grown by a fifth."""
    return rows <= 1000 or rows >= 1.2 * fitted_rows


def boosted_trees() -> Any:
    """With no penalty on its leaves, which is the default, LightGBM can diverge on very rare classes."""
    from lightgbm import LGBMClassifier

    return LGBMClassifier(reg_lambda=1.0, n_jobs=1, verbose=-1, random_state=0)


def lightgbm(stream: Stream) -> Predictions:
    """Refitted on all rows so far."""
    x, model, fitted_rows = stream.one_hot(), boosted_trees(), 0
    yield None
    yield np.full(len(x[:CHUNK]), -1)
    for chunk in stream.chunks[1:]:
        if is_boosting_due(chunk.start, fitted_rows):
            model.fit(x[: chunk.start], stream.y[: chunk.start])
            fitted_rows = chunk.start
        yield model.predict(x[chunk])


OURS = ("auto", "randpg", "elm", "pg", "hypernetwork", "feature-samples")
CONTENDERS: dict[str, Callable[[Stream], Predictions]] = {
    **{name: partial(ours, name) for name in OURS},
    "river-forest": partial(river, True),
    "river-tree": partial(river, False),
    "capymoa-forest": partial(capymoa, "AdaptiveRandomForestClassifier"),
    "capymoa-srp": partial(capymoa, "StreamingRandomPatches"),
    "vw-linear": partial(vowpal_wabbit, ""),
    "vw-quadratic": partial(vowpal_wabbit, "--loss_function logistic -q ff -b 20"),
    "artlib-artmap": artlib,
    "sklearn-neighbours": neighbours,
    "sklearn-extra-trees": extra_trees,
    "lightgbm": lightgbm,
}


def race(name: str, stream: Stream) -> tuple[float, float]:
    """Accuracy after the first chunk, and rows a CPU-second over all of the process's threads."""
    steps = CONTENDERS[name](stream)
    next(steps)
    began = time.process_time()
    chunks = list(steps)
    seconds = time.process_time() - began
    return float(np.mean((np.concatenate(chunks) == stream.y)[CHUNK:])), len(stream.y) / seconds
