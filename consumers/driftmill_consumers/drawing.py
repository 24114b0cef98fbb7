"""Terminal charts, and the other pieces that `watch` and `demo` share."""

from collections.abc import Iterable, Sequence

import numpy as np
from rich.table import Table
from rich.text import Text

from driftmill.alerts.text import headline, reason_lines, span
from driftmill.events import ALARM_KINDS, Alert, DriftEvent
from driftmill.text import printable

COLOURS = ("cyan", "magenta", "green", "blue", "yellow")
GUTTER = 8
"""Columns left of a chart, for its scale."""
_ALARMS = {"concept": "concept drift", "inputs": "input drift", "fields": "a change of fields"}
_BLOCKS = " ▁▂▃▄▅▆▇█"


def plain(text: str, style: str = "") -> Text:
    """One line that is neither markup nor a command to the terminal, cut where it does not fit."""
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")


def bars(heights: np.ndarray, lines: int = 1) -> list[str]:
    """A column for each height from 0 to 1, top line first. NaN leaves a blank."""
    eighths = np.nan_to_num(np.clip(np.round(heights * lines * 8), 1, lines * 8)).astype(int)
    levels = (np.clip(eighths - 8 * line, 0, 8) for line in reversed(range(lines)))
    return ["".join(_BLOCKS[level] for level in row) for row in levels]


def scoreboard(headings: Sequence[str], rows: Iterable[Sequence[Text | str]]) -> Table:
    """Names on the left, then figures. Every cell that holds a name must come from `plain`."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column(headings[0], no_wrap=True, max_width=24)
    for heading in headings[1:]:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    return table


def timeline(accuracy: np.ndarray, asked: np.ndarray, lines: int) -> list[Text]:
    """Accuracy as an area over a strip of label requests, a column for each stretch of the stream."""
    floor = max(np.floor(np.nanmin(accuracy, initial=1) * 10 - 0.2) / 10, 0)
    scale = ["100%", *[""] * (lines - 2), f"{floor:.0%}"]
    area = bars((accuracy - floor) / (1 - floor), lines)
    drawn = [strip(mark, row, COLOURS[0]) for mark, row in zip(scale, area, strict=True)]
    if np.nansum(asked):
        heights = np.where(asked > 0, asked, np.nan) / np.nanmax(asked)
        drawn += [strip(*row, "yellow") for row in zip(["labels", "asked"], bars(heights, 2), strict=True)]
    return drawn


def marks(places: Iterable[float], edges: np.ndarray, symbol: str) -> str:
    """The symbol in each column where something happened."""
    counts, _ = np.histogram(list(places), edges)
    return "".join(symbol if count else " " for count in counts)


def strip(name: str, cells: str, colour: str) -> Text:
    return Text.assemble((f"{name:>{GUTTER - 2}} │", "dim"), (cells, colour), no_wrap=True, overflow="crop")


def axis(edges: np.ndarray) -> Text:
    first, final = f"record {edges[0]:,.0f}", f"{edges[-1]:,.0f}"
    return plain(" " * GUTTER + first + final.rjust(len(edges) - 1 - len(first)), "dim")


def alert_lines(alert: Alert) -> list[Text]:
    title = plain(f"! {headline(alert)}, {span(alert)}", "bold red" if alert.urgent else "yellow")
    return [title, *(plain(f"    {line}") for line in reason_lines(alert.because))]


def describe(event: DriftEvent, position: int) -> Text:
    if event.kind not in ALARM_KINDS:
        return plain(f"· record {position:,}: {event.operator}: {event.kind.replace('-', ' ')}", "dim")
    fields = f" ({', '.join(event.features[:3])})" if event.features else ""
    what = _ALARMS.get(event.kind, event.kind)
    return plain(f"▲ record {position:,}: {event.operator} reports {what}{fields}", "red")
