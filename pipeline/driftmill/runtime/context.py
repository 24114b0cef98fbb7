"""What all parts of a worker share."""

from dataclasses import dataclass

from driftmill.config import Config
from driftmill.runtime.data_warnings import DataWarnings
from driftmill.telemetry.metrics import Telemetry


@dataclass(frozen=True)
class WorkerContext:
    config: Config
    partitions: int
    """How many the log has."""
    telemetry: Telemetry
    warnings: DataWarnings
    accept_gap: bool = False
