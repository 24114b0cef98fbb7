"""What all parts of a worker share."""

from dataclasses import dataclass

from driftmill.config import Config
from driftmill.telemetry.metrics import Telemetry


@dataclass(frozen=True)
class WorkerContext:
    config: Config
    partitions: int
    """How many the log has."""
    telemetry: Telemetry
    accept_gap: bool = False
