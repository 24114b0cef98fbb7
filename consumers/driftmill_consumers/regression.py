"""The figures that `watch` and `report` give of an operator that predicts numbers."""

import numpy as np

from driftmill.tasks.number_scores import pool_scores
from driftmill_consumers.summary import Summary, percent

HEADINGS = ("R² lately", "R²", "MAE", "RMSE", "coverage", "scored", "alarms")


def amount(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def index(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if value > -100 else f"{value:.2g}"


def cells(summary: Summary) -> list[str]:
    total = summary.total
    return [
        *map(index, (summary.recent.r2, total.r2)),
        *map(amount, (total.mae, total.rmse)),
        percent(total.coverage),
        f"{total.scored:,}",
        f"{summary.counts['drifts']:,}",
    ]


def recent_curves(summary: Summary) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places in the stream, and the recent R² and coverage of all partitions as they stood there."""
    latest, points = {}, {}
    for place, (partition, recent) in zip(summary.curves["predictions"], summary.recents, strict=True):
        latest[partition] = recent
        points[place] = list(latest.values())
    pooled = [(place, pool_scores(points[place])) for place in list(points)[:: -1 - len(points) // 400][::-1]]
    table = [(place, score.r2, score.coverage) for place, score in pooled if score.r2 is not None]
    places, r2, coverage = np.array(table, float).reshape(-1, 3).T
    return places, r2, coverage
