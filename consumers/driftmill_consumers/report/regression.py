"""The report's part for operators that predict numbers."""

from collections.abc import Callable

import numpy as np

from driftmill.tasks.regression import RECENT_LABELS
from driftmill_consumers.regression import HEADINGS, cells, recent_curves
from driftmill_consumers.report.charts import Line
from driftmill_consumers.report.markup import Html, table, tag
from driftmill_consumers.summary import Summary

_NOTE = (
    "R² is the share of the labels' variance that the predictions explain: always guessing their mean "
    "scores 0, and less than that is drawn as 0. Coverage is the share of labels within their interval, "
    f"which should be 90%. Lately, and each point, means the last {RECENT_LABELS:,} scored labels of each "
    "partition. Only labels that came unasked or were requested at random are scored."
)


def regression_section(
    summaries: list[Summary],
    colours: dict[str, str],
    name: Callable[[Summary], Html],
    draw: Callable[[str, list[Line], float], Html],
) -> Html:
    if not summaries:
        return Html()
    title, lines = "Regression", []
    for summary in summaries:
        places, r2, coverage = recent_curves(summary)
        if len(places):
            colour = colours[summary.operator]
            lines.append(Line(f"{summary.operator}: R²", colour, places, np.maximum(r2, 0)))
            lines.append(Line(f"{summary.operator}: coverage", colour, places, coverage, "dotted"))
    rows = [[name(summary), *cells(summary)] for summary in summaries]
    scores = table(["Operator", *(each[0].upper() + each[1:] for each in HEADINGS)], rows, "operators")
    return tag(
        "section", tag("h2", title), tag("p", _NOTE), draw(title, lines, 3.0) if lines else Html(), scores
    )
