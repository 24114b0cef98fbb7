"""The fold that gathers one operator's flagged rows into incidents, and says when each is to be sent.

Partitions can be hours of event time apart, so no clock closes an incident. It is kept, and takes late rows,
until newer ones crowd it out.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import msgspec

from driftmill.alerts.incident import MINOR_GAP, Incident
from driftmill.entries import Flagged
from driftmill.events import Alert
from driftmill.state import Stateful

FIRST_WAIT, LONGEST_WAIT = 2.0, 60.0
"""In seconds of log time, between an incident's messages. The wait doubles with each."""
MOST_SUBJECTS = 2000
_INCIDENTS_A_SUBJECT = 6
CROWD = 20
"""Actors that get an alert of their own for one reason within `MINOR_GAP`. Any more share one."""

_Subject = tuple[bool, str]
"""True and an actor, or False and the field that made rows odd."""


@dataclass(eq=False)
class Raised:
    alerts: list[Alert] = field(default_factory=list)
    new: int = 0
    """How many of them are sent for the first time."""


class Incidents(Stateful, stored_as="incidents"):
    def __init__(self, operator: str) -> None:
        self.operator = operator
        self.time = 0.0
        self.count = 0
        """Of the alerts raised."""
        # Apart, so that a flood of minor rows cannot push out an alert. The least recently used come first.
        self.alerts: dict[_Subject, list[Incident]] = {}
        self.minor: dict[_Subject, list[Incident]] = {}
        self.openings: dict[str, deque[float]] = {}
        """By field, when it last gave actors an alert."""
        self.unsent: dict[str, tuple[_Subject, float]] = {}
        """The alerts that have changed, each with the time at which it is due."""
        self.next_due = math.inf
        self.source_offsets: dict[int, int] = {}

    def step(self, time: float, flagged: Flagged | None = None) -> Raised:
        self.time, raised = max(self.time, time), Raised()
        if flagged and flagged.source_offset > self.source_offsets.get(flagged.home, -1):
            self.source_offsets[flagged.home] = flagged.source_offset
            columns = flagged.actors, flagged.times, flagged.urgent, flagged.scores, flagged.ids
            for actor, at, is_urgent, score, row_id, because in zip(*columns, flagged.because, strict=True):
                row = Incident(actor, at, at, (at, at) if is_urgent else None, 1, [(score, row_id)], because)
                self._take(row, is_urgent or flagged.reports_minor or actor is None, raised)
        if self.next_due <= self.time:
            self._send_due(self.time, raised)
        return raised

    def flush(self) -> Raised:
        """For the end of a file: sends every change, due or not."""
        self._send_due(math.inf, raised := Raised())
        return raised

    def _take(self, row: Incident, may_open: bool, raised: Raised) -> None:
        if row.entity is not None:
            subject = True, row.entity
            if self._join(row, [subject]):
                return
            if not may_open:
                self._set_aside(row, subject)
                return
            if not self._is_crowded(row):
                self._open(row, subject, raised)
                return
            row.entity = None
        # One cause can put now one field first and now another.
        subjects = [(False, name) for name in _fields(row)]
        if not self._join(row, subjects):
            self._open(row, subjects[0], raised)

    def _join(self, row: Incident, subjects: list[_Subject]) -> bool:
        fitting = [(s, each) for s in subjects for each in self.alerts.get(s, ()) if each.admits(row)]
        if not fitting:
            return False
        subject, incident = min(fitting, key=lambda pair: pair[1].urgent_span is None)
        incident.absorb(row)
        self.alerts[subject] = self.alerts.pop(subject)
        self._note_growth(incident, subject)
        return True

    def _set_aside(self, row: Incident, subject: _Subject) -> None:
        """A minor row raises no alert, but counts in one that its actor soon causes."""
        if earlier := next((each for each in self.minor.get(subject, ()) if each.admits(row)), None):
            earlier.absorb(row)
        else:
            _keep(self.minor, subject, row)

    def _is_crowded(self, row: Incident) -> bool:
        name = _fields(row)[0]
        times = self.openings[name] = self.openings.pop(name, deque(maxlen=CROWD))
        _drop_oldest(self.openings)
        if len(times) == CROWD and abs(row.first - times[0]) <= MINOR_GAP:
            return True
        times.append(row.first)
        return False

    def _open(self, incident: Incident, subject: _Subject, raised: Raised) -> None:
        incident.name(self.operator, self.count)
        self.count += 1
        for crowded_out in _keep(self.alerts, subject, incident):
            if self.unsent.pop(crowded_out.key, None):
                self._send(crowded_out, raised)
        self._note_growth(incident, subject)

    def _note_growth(self, incident: Incident, subject: _Subject) -> None:
        for minor in list(self.minor.get(subject, ())):
            if incident.admits(minor):
                incident.absorb(minor)
                self.minor[subject].remove(minor)
        self.unsent[incident.key] = subject, incident.next_message
        self.next_due = min(self.next_due, incident.next_message)

    def _send_due(self, time: float, raised: Raised) -> None:
        for key, (subject, due) in list(self.unsent.items()):
            if due <= time:
                del self.unsent[key]
                self._send(next(each for each in self.alerts[subject] if each.key == key), raised)
        self.next_due = min((due for _, due in self.unsent.values()), default=math.inf)

    def _send(self, incident: Incident, raised: Raised) -> None:
        raised.alerts.append(incident.alert(self.operator))
        raised.new += not incident.messages
        incident.next_message = self.time + min(FIRST_WAIT * 2 ** min(incident.messages, 10), LONGEST_WAIT)
        incident.messages += 1


def _fields(row: Incident) -> list[str]:
    return [reason["field"] for reason in msgspec.json.decode(row.because) or ()] or [""]


def _keep(kept: dict[_Subject, list[Incident]], subject: _Subject, incident: Incident) -> list[Incident]:
    """Returns the incidents that make way for it."""
    own = [*kept.pop(subject, ()), incident]
    kept[subject] = own[-_INCIDENTS_A_SUBJECT:]
    return own[:-_INCIDENTS_A_SUBJECT] + (_drop_oldest(kept) or [])


def _drop_oldest(kept: dict[Any, Any]) -> Any:
    return kept.pop(next(iter(kept))) if len(kept) > MOST_SUBJECTS else None
