"""A rare class: `auto` beside its peers, its calibration, and how nearly a wish is met."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks import tables
from benchmarks.contenders import CHUNK, WINDOW, boosted_trees, is_boosting_due
from benchmarks.report import publish, table
from driftmill.config import OperatorConfig
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import Batch

STREAMS = ("mammography", "shuttle_rare")
POSITIVE = "1"
WISHES = (("precision", 0.9), ("recall", 0.8), ("share", 0.02))
BANDS = (0, 0.01, 0.1, 0.5, 0.9, 1.01)


def ours(batch: Batch, **wish: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each scored row's probability of the class, and whether it was flagged."""
    outputs = [output for _, output in play(Operator(OperatorConfig(positive=POSITIVE, **wish)), [batch])]
    scores = np.array([score for output in outputs for score in output.columns["score"]], float)
    flagged = np.array([said == POSITIVE for output in outputs for said in output.predictions])
    return scores[CHUNK:], flagged[CHUNK:]


def refitted(model: Any, batch: Batch, is_due: Callable[[int, int], bool], window: int) -> np.ndarray:
    x, y = batch.rows.numbers, batch.labels == POSITIVE
    scores, fitted_rows = np.zeros(len(y)), 0
    for start in range(CHUNK, len(y), CHUNK):
        rows = slice(max(start - window, 0), start)
        if is_due(start, fitted_rows) and y[rows].any():
            model.fit(x[rows], y[rows])
            fitted_rows = start
        if fitted_rows:
            scores[start : start + CHUNK] = model.predict_proba(x[start : start + CHUNK])[:, 1]
    return scores[CHUNK:]


def ranking(scores: np.ndarray, truth: np.ndarray) -> list[str]:
    flagged = scores > 0.5
    return [
        f"{roc_auc_score(truth, scores):.3f}",
        f"{average_precision_score(truth, scores):.3f}",
        f"{truth[flagged].mean():.1%}",
        f"{flagged[truth].mean():.1%}",
        f"{np.mean((scores - truth) ** 2):.5f}",
    ]


def main() -> None:
    folder = tables.parser(__doc__).parse_args().data.parent / "rare"
    peers, bands, wishes = [], [], []
    for name in STREAMS:
        batch = tables.load(name, data=folder)
        truth, trees = batch.labels[CHUNK:] == POSITIVE, ExtraTreesClassifier(30, random_state=0)
        scores = {
            "**auto**": ours(batch)[0],
            "lightgbm": refitted(boosted_trees(), batch, is_boosting_due, len(batch)),
            "sklearn-extra-trees": refitted(trees, batch, lambda n, _: n <= 1000 or n % 500 == 0, WINDOW),
        }
        peers += [[name, learner, *ranking(each, truth)] for learner, each in scores.items()]
        band = np.digitize(own := scores["**auto**"], BANDS[1:])
        said, found = (np.bincount(band, each, len(BANDS) - 1) for each in (own, truth))
        bands.append([name, *(f"{one:.0f} / {other:.0f}" for one, other in zip(said, found, strict=True))])
        for measure, wanted in WISHES:
            flagged = ours(batch, **{f"want_{measure}": wanted})[1]
            reached = truth[flagged].mean(), flagged[truth].mean(), flagged.mean()
            wishes.append([name, f"{measure} {wanted:.0%}", *(f"{each:.1%}" for each in reached)])
    header = ["Stream", "Learner", "ROC AUC", "Average precision", "Precision", "Recall", "Brier score"]
    publish("rare-classes", "peers", table(header, peers))
    edges = (f"{low:g} to {min(high, 1):g}" for low, high in pairwise(BANDS))
    publish("rare-classes", "calibration", table(["Probability", *edges], bands))
    publish("rare-classes", "wishes", table(["Stream", "Wanted", "Precision", "Recall", "Flagged"], wishes))


if __name__ == "__main__":
    main()
