"""Accuracy and calibration of `auto`, with its default settings and with `balanced`."""

from typing import NamedTuple

import numpy as np

from benchmarks import tables
from benchmarks.report import publish, table
from driftmill.config import OperatorConfig
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import Batch

CHUNK = 100
OTHERS = ("segment", "shuttle", "nsl_kdd_test", "semeion", "isolet1", "madelon")
SKEWED = ("covertype", "iscx_nonvpn_15s", "nsl_kdd_train20", "shuttle", "weather")
SURE = 0.9


class Result(NamedTuple):
    accuracy: float
    balanced_accuracy: float
    calibration_error: float
    sure_share: float
    sure_accuracy: float


def evaluate(batch: Batch, balanced: bool = False) -> Result:
    operator = Operator(OperatorConfig(learner="auto", chunk=CHUNK, settings={"balanced": balanced}))
    outputs = [output for _, output in play(operator, [batch])]
    guesses = np.array([guess for output in outputs for guess in output.predictions], object)
    confidence = np.concatenate([output.confidences for output in outputs])[CHUNK:]
    right = (guesses == batch.labels)[CHUNK:]
    classes = np.unique(batch.labels[CHUNK:].astype(str), return_inverse=True)[1]
    recalls = np.bincount(classes, right) / np.bincount(classes)
    gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), right - confidence)
    sure = confidence >= SURE
    sure_accuracy = right[sure].mean() if sure.any() else np.nan
    return Result(right.mean(), recalls.mean(), np.abs(gaps).sum() / len(right), sure.mean(), sure_accuracy)


def line(title: str, rows: int | None, figures: tuple[float, ...]) -> list[str]:
    shares = ("" if np.isnan(figure) else f"{figure:.1%}" for figure in figures)
    return [title, f"{rows:,}" if rows else "", *shares]


def main() -> None:
    data = tables.parser(__doc__).parse_args().data
    batches = {name: tables.load(name, data=data) for name in (*tables.TWELVE, *OTHERS)}
    batches["covertype, whole"] = tables.load("covertype", None, data)
    results = {name: evaluate(batch) for name, batch in batches.items()}
    lines = [line(name, len(batches[name]), result) for name, result in results.items()]
    mean = np.mean([results[name] for name in tables.TWELVE], axis=0)
    lines.insert(len(tables.TWELVE), line("**Mean of these twelve**", None, tuple(mean)))
    header = ["Stream", "Rows", "Accuracy", "Balanced accuracy", "Calibration error"]
    publish(
        "auto", "accuracy", table([*header, f"Rows at confidence {SURE} or more", "Their accuracy"], lines)
    )

    lines = [
        line(name, len(batches[name]), results[name][:2] + evaluate(batches[name], balanced=True)[:2])
        for name in SKEWED
    ]
    publish("auto", "balanced", table([*header[:4], "Accuracy, if set", "Balanced accuracy, if set"], lines))


if __name__ == "__main__":
    main()
