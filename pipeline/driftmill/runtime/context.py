"""What all parts of a worker share."""

import threading
from dataclasses import dataclass, field

from driftmill.config import Config
from driftmill.kafka.limits import MessageLimits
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
    limits: MessageLimits = field(default_factory=MessageLimits)
    log_bounds: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The first offset and the end of each partition of the log, before this worker wrote to it."""
    models_changed: threading.Event = field(default_factory=threading.Event)
    """Set when a model may have learned something that no version holds."""
