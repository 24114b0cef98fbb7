"""The entry of the log that brings flagged rows together."""

from dataclasses import dataclass

from driftmill.rows import Id
from driftmill.state import Stateful


@dataclass(eq=False)
class Flagged(Stateful, stored_as="flagged"):
    """Rows that an operator flagged on the partition `home`, to be gathered into incidents."""

    time: float
    operator: str
    home: int
    source_offset: int
    """As for `Labelled`."""
    reports_minor: bool
    """Whether an actor's rows raise an alert though none is urgent."""
    ids: list[Id]
    times: list[float]
    actors: list[str | None]
    scores: list[float]
    urgent: list[bool]
    because: list[bytes]
    """As JSON."""
