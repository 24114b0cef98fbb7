"""Knows the labels of the rows sent, and gives each when it is asked for and its delay has passed."""

import heapq
from itertools import count

from driftmill.rows import Id, Label, as_text
from driftmill_producers.replay.outgoing import Outgoing

REMEMBERED_ROWS = 200_000
"""At least this many of the latest rows, and at most twice as many."""


class Labeller:
    def __init__(self, delay: int) -> None:
        self._delay = delay
        self._newer: dict[str, tuple[int, Label | None]] = {}
        self._older: dict[str, tuple[int, Label | None]] = {}
        self._waiting: list[tuple[int, int, Id, Label]] = []
        self._arrival = count()

    def remember(self, rows: Outgoing, first_row: int) -> None:
        if len(self._newer) >= REMEMBERED_ROWS:
            self._older, self._newer = self._newer, {}
        self._newer.update(
            zip(map(as_text, rows.ids.tolist()), enumerate(rows.labels.tolist(), first_row), strict=True)
        )

    def row_of(self, row_id: Id) -> int | None:
        return self._recall(as_text(row_id))[0]

    def ask(self, row_id: Id) -> None:
        """A row is answered once, as every operator learns from the answer."""
        row, label = self._recall(key := as_text(row_id))
        if row is not None and label is not None:
            self._newer[key] = row, None
            self._promise(row, row_id, label)

    def volunteer(self, rows: Outgoing, first_row: int) -> None:
        for row, row_id, label in zip(count(first_row), rows.ids.tolist(), rows.labels.tolist()):
            if label is not None:
                self._promise(row, row_id, label)

    def take_due(self, rows_sent: float) -> list[tuple[Id, Label]]:
        due = []
        while self._waiting and self._waiting[0][0] + self._delay < rows_sent:
            due.append(heapq.heappop(self._waiting)[2:])
        return due

    def _promise(self, row: int, row_id: Id, label: Label) -> None:
        heapq.heappush(self._waiting, (row, next(self._arrival), row_id, label))

    def _recall(self, key: str) -> tuple[int | None, Label | None]:
        return self._newer.get(key) or self._older.get(key) or (None, None)
