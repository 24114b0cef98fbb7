"""The rules on a partition. Their labels go to every partition, as the joiner's do."""

from collections.abc import Mapping
from typing import Any

from driftmill.commands import RULES, AddRule, Command, Result
from driftmill.entries import Entry
from driftmill.join.rule_book import RuleBook, Ruling
from driftmill.kafka.recent_rows import read_recent_rows
from driftmill.kafka.writes import Writes
from driftmill.models import load_state
from driftmill.rows import Batch
from driftmill.runtime.context import WorkerContext
from driftmill.runtime.delivery import Delivery
from driftmill.runtime.stages.stage import Stage
from driftmill.wire.saved import Saved


class RulesStage(Stage):
    fold: RuleBook

    def __init__(self, context: WorkerContext, partition: int) -> None:
        super().__init__(context, RULES, partition)
        self._recent: list[Batch] = []

    def restore(self, saved: Saved | None) -> bool:
        stored = load_state(saved) if saved else None
        self.fold = stored or RuleBook(self.partition, self.context.partitions)
        return stored is not None

    def prepare(self, command: Command) -> None:
        """Recent rows come from the log, so a pipeline with no rules keeps none for them."""
        if isinstance(command, AddRule):
            self._recent = read_recent_rows(self.context.config, self.partition, self.context.partitions)

    def step(self, entry: Entry, offset: int, outputs: Mapping[str, Any]) -> Ruling:
        recent, self._recent = self._recent, []
        return self.fold.step(entry, recent)

    def result_of(self, output: Ruling) -> Result | None:
        return output.result

    def emit(self, output: Ruling, delivery: Delivery, writes: Writes) -> None:
        for entry in output.labels:
            writes.append(entry, range(self.context.partitions))
