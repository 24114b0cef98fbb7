"""A worker's warnings about its records and labels, for the log and the statuses."""

import logging

from driftmill.checks.live import LiveChecks
from driftmill.config import Config
from driftmill.entries import Entry, Labelled
from driftmill.learners.registry import learner_class
from driftmill.tasks.base import find_task
from driftmill.text import printable

log = logging.getLogger(__name__)


class DataWarnings:
    """One for all the partitions of a worker."""

    def __init__(self, config: Config) -> None:
        tasks = [find_task(learner_class(each.learner).task_name) for each in config.resolved_operators()]
        has_classes = any(task.labels_are_classes for task in tasks)
        self._checks: LiveChecks | None = LiveChecks(config.fields, has_classes)

    @property
    def texts(self) -> list[str]:
        return [finding.text for finding in self._checks.findings] if self._checks else []

    def observe(self, entry: Entry, partition: int) -> None:
        # Every partition gets a copy of each label.
        if self._checks is None or (isinstance(entry, Labelled) and entry.home != partition):
            return
        try:
            for finding in self._checks.step(entry):
                log.warning("Warning: %s.", printable(finding.text))
        except Exception:
            log.exception("The checks of the data failed and are off. Predictions go on.")
            self._checks = None
