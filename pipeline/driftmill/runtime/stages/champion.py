"""The champion on a partition: one decision for each record."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import msgspec

from driftmill.champion.fold import JUDGING_PARTITION, Championship, Ruling
from driftmill.commands import Result
from driftmill.entries import Entry, Records
from driftmill.errors import UserError
from driftmill.events import Status
from driftmill.kafka.writes import Writes
from driftmill.models import load_state
from driftmill.operator import Output
from driftmill.rows import texts
from driftmill.runtime.context import WorkerContext
from driftmill.runtime.delivery import Delivery
from driftmill.runtime.stages.operator import OperatorStage
from driftmill.runtime.stages.stage import Stage
from driftmill.wire.predictions import encode_json
from driftmill.wire.saved import Saved

_Stepped = tuple[Ruling, str, Output | None]
"""The ruling, and for records the operator that decides with its output."""


class ChampionStage(Stage):
    fold: Championship

    def __init__(self, context: WorkerContext, operators: Sequence[OperatorStage], partition: int) -> None:
        super().__init__(context, "_champion", partition)
        self._operators = {each.name: each for each in operators}
        self._is_live = False
        for each in operators:
            each.status_notes.append(self._note)

    def restore(self, saved: Saved | None) -> bool:
        stored = load_state(saved) if saved else None
        self.fold = stored or Championship(self.partition)
        if stored is None:
            self.fold.configure(*self._settings())
        return stored is not None and stored.is_configured_as(*self._settings())

    def sources(self) -> list[str]:
        champion, tasks, _ = self._settings()
        if champion == self.fold.configured and self.fold.champion in tasks:
            champion = self.fold.champion
        return [name for name, task in tasks.items() if task == tasks[champion]]

    def go_live(self) -> None:
        self.fold.configure(*self._settings())
        self._is_live = True
        for name in self._operators:
            self.context.telemetry.count_decisions(name, 0)

    def step(self, entry: Entry, offset: int, outputs: Mapping[str, Any]) -> _Stepped:
        deciders = [name for name in self.fold.deciders if name in outputs]
        if isinstance(entry, Records) and self._is_live and not deciders:
            raise UserError(f"decisions wait for {self.fold.champion}, as no operator can stand in for it")
        scored = [name for name in deciders if outputs[name].scored] if len(deciders) > 1 else []
        losses = {name: self._operators[name].fold.losses(outputs[name]) for name in scored}
        ruling = self.fold.step(entry, losses)
        if isinstance(entry, Records) and deciders:
            return ruling, deciders[0], outputs[deciders[0]]
        return ruling, "", None

    def emit(self, output: _Stepped, delivery: Delivery, writes: Writes) -> None:
        ruling, name, said = output
        if said and said.ids:
            columns = said.columns
            if name != self.fold.champion:
                columns = columns | {"stands_in_for": [self.fold.champion] * len(said.ids)}
            messages = encode_json(name, said.ids, said.predictions, said.confidences, columns)
            writes.send_many(writes.topics.decisions, messages, texts(said.ids))
            writes.after_commit.append(partial(self.context.telemetry.count_decisions, name, len(messages)))
        for paired in ruling.paired:
            writes.append(paired, [JUDGING_PARTITION])
        if ruling.proposal:
            writes.send(writes.topics.control, msgspec.json.encode(ruling.proposal), partition=0)

    def result_of(self, output: _Stepped) -> Result | None:
        result, champion = output[0].result, self._operators.get(self.fold.champion)
        if result and result.done and champion and not champion.fold.model.is_fitted:
            return Result(detail=f"{result.detail}, but has learned nothing yet")
        return result

    def _settings(self) -> tuple[str, dict[str, str], bool]:
        config = self.context.config
        assert config.champion is not None
        tasks = {name: each.fold.task.name for name, each in self._operators.items()}
        return config.champion, tasks, config.auto_promote

    def _note(self, status: Status) -> None:
        status.champion, status.against_champion = self.fold.champion, self.fold.comparison(status.operator)
