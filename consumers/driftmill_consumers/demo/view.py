"""The demo's screen, and the story that its figures tell."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from driftmill.events import DriftEvent
from driftmill_consumers import drawing
from driftmill_consumers.board import Board
from driftmill_consumers.demo.marking import BASELINES, Marks
from driftmill_consumers.demo.stream import SWAPPED
from driftmill_consumers.drawing import COLOURS, GUTTER, plain
from driftmill_consumers.summary import Summary, percent

_WINDOW = 600
_LATELY = 1000
_RECOVERED_WITHIN = 0.03
_WIDEST = 110


@dataclass(eq=False)
class Scene:
    marks: Marks
    broker: str
    budget: float
    rate: float = 0.0
    dead_letters: int = 0
    summaries: dict[str, Summary] = field(default_factory=dict)
    drifts: Sequence[DriftEvent] = ()

    def update(self, board: Board) -> None:
        self.summaries = {summary.operator: summary for summary in board.summaries()}
        self.drifts = board.drifts

    def reported(self, count: str) -> dict[str, int]:
        """One of the counts in the operators' own statuses."""
        known = {name: summary.counts[count] for name, summary in self.summaries.items()}
        return dict.fromkeys(self.marks.operators, 0) | known

    def is_complete(self) -> bool:
        """Whether every record is accounted for, in the predictions and in the operators' statuses."""
        least = min(self.marks.done, *self.reported("predictions").values())
        return least + self.dead_letters >= len(self.marks.stream)

    def view(self, width: int, height: int) -> RenderableType:
        marks, width = self.marks, min(width, _WIDEST)
        total, lead = len(marks.stream), marks.operators[0]
        figures = f"{marks.done:,} of {total:,} records, {self.rate:,.0f} a second, {self.broker}"
        progress = Table.grid(padding=(0, 1))
        bar = ProgressBar(total, marks.done, max(width - len(figures) - 1, 5), complete_style=COLOURS[0])
        progress.add_row(bar, plain(figures))
        edges = np.linspace(0, total, max(width - GUTTER, 10) + 1)
        asked = np.histogram(np.flatnonzero(marks.asked), edges)[0]
        accuracy = marks.curve(lead, edges[1:], max(min(_WINDOW, total // 10), int(edges[1]) + 1))
        events = drawing.strip("drift", drawing.marks(self._alarms(), edges, "▲"), "red")
        if (staged := marks.stream.staged_at) and marks.done >= staged:
            column = GUTTER + int(np.searchsorted(edges, staged)) - 1
            events = Text.assemble(events[:column], ("◆", "yellow"), events[column + 1 :])
        unguessed = f"Counted as wrong: {marks.unguessed:,} records that came before the first label."
        return Group(
            Text.assemble(("driftmill demo  ", "bold"), plain(marks.stream.title), no_wrap=True),
            progress,
            *[plain(f"The worker refused {self.dead_letters:,} messages.", "red")] * bool(self.dead_letters),
            "",
            self._scores(),
            plain(unguessed if marks.unguessed else "", "dim"),
            plain(
                f"Accuracy of {lead}, which asks for {self.budget:.0%} of the labels; all learn the answers"
            ),
            *drawing.timeline(accuracy, asked, int(np.clip(height - 21, 3, 9))),
            events,
            drawing.axis(edges),
            *self.story()[-4:],
        )

    def story(self) -> list[Text]:
        """What has happened so far, in order."""
        staged = self.marks.stream.staged_at
        told = list(self._alarms().items())
        if staged and self.marks.done >= staged:
            swap = f"◆ record {staged:,}: staged change: {' and '.join(SWAPPED)} swap labels"
            earlier, later = [t for t in told if t[0] < staged], [t for t in told if t[0] >= staged]
            told = [*earlier, (staged, plain(swap, "yellow")), *later[:2], *self._recovery(staged)]
        return [line for _, line in sorted(told, key=lambda each: each[0])]

    def _alarms(self) -> dict[int, Text]:
        """The leading operator's, by their place in the stream."""
        alarms: dict[int, DriftEvent] = {}
        if lead := self.summaries.get(self.marks.operators[0]):
            for event in filter(lead.is_own_alarm, self.drifts):
                place = lead.position(event)
                # Each partition raises its own alarm for the same change.
                if not any(abs(place - at) < _LATELY and event.kind == e.kind for at, e in alarms.items()):
                    alarms[place] = event
        return {place: drawing.describe(alarms[place], place) for place in sorted(alarms)}

    def _recovery(self, staged: int) -> list[tuple[int, Text]]:
        marks, lead = self.marks, self.marks.operators[0]
        before = marks.curve(lead, np.array([staged]), 2 * _LATELY)[0]
        # Partitions run unevenly, so the newest rows may be only partly marked.
        settled = marks.done if marks.done == len(marks.stream) else marks.done - _WINDOW
        ends = np.arange(staged + _WINDOW, settled + 1, 100)
        after = marks.curve(lead, ends, _WINDOW)
        if not len(recovered := np.flatnonzero(after >= before - _RECOVERED_WITHIN)):
            return []
        end, lowest = int(ends[recovered[0]]), after[: recovered[0] + 1].min()
        line = (
            f"● record {end:,}: {lead} fell from {before:.0%} to {lowest:.0%}, "
            f"and is at {after[recovered[0]]:.0%} after {marks.asked[staged:end].sum():,} labels"
        )
        return [(end, plain(line, "green"))]

    def _scores(self) -> Table:
        marks, used = self.marks, self.reported("labels_learned")
        rows: list[list[Text | str]] = []
        for place, name in enumerate([*marks.operators, *BASELINES]):
            cells = [percent(marks.accuracy(name, _LATELY)), percent(marks.accuracy(name))]
            if name in BASELINES:
                rows.append([Text(cell, "dim") for cell in (name, "", *cells)])
            else:
                counts = f"{marks.predictions[name]:,}", f"{used[name]:,}"
                rows.append(
                    [plain(name, COLOURS[place]), counts[0], Text(cells[0], "bold"), cells[1], counts[1]]
                )
        headings = ["operator", "predicted", f"last {_LATELY:,}", "accuracy", "labels used"]
        return drawing.scoreboard(headings, rows)
