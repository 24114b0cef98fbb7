"""The report's charts, as inline SVG. Names stay out of matplotlib, which would read `$` as mathematics."""

import io
from dataclasses import dataclass

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from driftmill_consumers.report.markup import Html, tag

DRIFT_COLOUR = "#d1242f"
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": "#afb8c1",
    "axes.labelcolor": "#59636e",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e6eaef",
    "xtick.color": "#59636e",
    "ytick.color": "#59636e",
    "ytick.major.size": 0,
}


@dataclass(eq=False)
class Line:
    name: str
    colour: str
    x: np.ndarray
    y: np.ndarray
    style: str = "solid"
    """solid, dashed or dotted, which matplotlib and CSS both know."""


def chart(title: str, lines: list[Line], marks: list[int], span: np.ndarray, height: float) -> Html:
    """Shares over the stream's records, with a mark at each drift, and their legend."""
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": title}]):
        figure = Figure(figsize=(10, height), layout="constrained")
        axes = figure.subplots()
        for line in reversed(lines):
            width, dot = 1.7 if line.style == "solid" else 1.1, "o" if np.ptp(line.x) == 0 else ""
            axes.plot(line.x, line.y, color=line.colour, linestyle=line.style, linewidth=width, marker=dot)
        if marks:
            edge = axes.get_xaxis_transform()
            axes.vlines(marks, 0, 1, transform=edge, color=DRIFT_COLOUR, linewidth=0.7, alpha=0.4)
            axes.plot(marks, [1] * len(marks), "v", transform=edge, color=DRIFT_COLOUR, clip_on=False)
        axes.set_xlim(span[0] - np.ptp(span) / 200 - 1, span[1] + np.ptp(span) / 200 + 1)
        axes.set_xlabel("records")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        low, high = axes.get_ylim()
        axes.set_ylim(low if low > 0.3 else 0, min(high, 1.01))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        drawing = io.StringIO()
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    svg = drawing.getvalue()
    keys = [key(line.name, line.colour, line.style) for line in lines]
    if marks:
        keys.append(tag("span", tag("b", "▼ ", style=f"color:{DRIFT_COLOUR}"), "drift alarm", class_="key"))
    picture = tag("div", Html(svg[svg.index("<svg") :]), role="img", title=title)
    return tag("figure", tag("figcaption", *keys), picture)


def key(name: str, colour: str, style: str = "solid") -> Html:
    return tag("span", tag("i", style=f"border-top:3px {style} {colour}"), name, class_="key")
