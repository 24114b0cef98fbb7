"""One incident: flagged rows that belong together."""

import hashlib
from dataclasses import dataclass
from operator import itemgetter

import msgspec

from driftmill.events import Alert
from driftmill.rows import Id
from driftmill.state import Stateful

URGENT_GAP = 3600.0
"""In seconds of event time. Urgent rows further apart are different incidents."""
MINOR_GAP = 600.0
"""The same for a minor row, which never keeps an urgent incident open."""
LONGEST = 24 * 3600.0
"""What goes on for longer is reported anew."""
MOST_IDS = 20


@dataclass(eq=False)
class Incident(Stateful, stored_as="incident"):
    entity: str | None
    first: float
    last: float
    urgent_span: tuple[float, float] | None
    count: int
    top: list[tuple[float, Id]]
    """The highest scores with their rows, the highest first."""
    because: bytes
    """Of the first of them, as JSON."""
    key: str = ""
    """Given when it becomes an alert."""
    messages: int = 0
    next_message: float = 0.0
    """The log time before which it is not sent again."""

    def admits(self, other: "Incident") -> bool:
        if (span := max(self.last, other.last) - min(self.first, other.first)) > LONGEST:
            return False
        if self.urgent_span:
            if other.urgent_span:
                return _gap(self.urgent_span, other.urgent_span) <= URGENT_GAP
            return _gap(self.urgent_span, (other.first, other.last)) <= MINOR_GAP
        if other.urgent_span or not self.key:
            # The first signs of something urgent belong to it; hours of minor rows must not hide it.
            return span <= MINOR_GAP
        return _gap((self.first, self.last), (other.first, other.last)) <= MINOR_GAP

    def absorb(self, other: "Incident") -> None:
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.count += other.count
        if times := (*(self.urgent_span or ()), *(other.urgent_span or ())):
            self.urgent_span = min(times), max(times)
        if other.top[0][0] > self.top[0][0]:
            self.because = other.because
        if len(self.top) < MOST_IDS or other.top[0][0] > self.top[-1][0]:
            self.top = sorted(self.top + other.top, key=itemgetter(0), reverse=True)[:MOST_IDS]

    def name(self, operator: str, number: int) -> None:
        """The number alone would repeat after a reset, or in another pipeline."""
        facts = msgspec.json.encode([number, self.entity, self.first, self.top[0][1]])
        self.key = f"{operator}-{hashlib.blake2b(facts, digest_size=8).hexdigest()}"

    def alert(self, operator: str) -> Alert:
        return Alert(
            alert=self.key,
            operator=operator,
            entity=self.entity,
            count=self.count,
            first=self.first,
            last=self.last,
            score=self.top[0][0],
            because=msgspec.json.decode(self.because),
            ids=[row_id for _, row_id in self.top],
            urgent=self.urgent_span is not None,
        )


def _gap(one: tuple[float, float], other: tuple[float, float]) -> float:
    return max(one[0] - other[1], other[0] - one[1])
