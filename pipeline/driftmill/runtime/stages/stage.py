"""A stage: one stored fold as a partition's processor sees it."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import msgspec

from driftmill.commands import Command, Result
from driftmill.config import OperatorConfig
from driftmill.entries import Entry
from driftmill.events import Status
from driftmill.kafka.writes import Writes
from driftmill.rows import Id, Label, as_text
from driftmill.runtime.context import WorkerContext
from driftmill.runtime.delivery import Delivery
from driftmill.state import Stateful
from driftmill.wire.saved import Saved


class Stage:
    """The processor snapshots `fold`, replays it after a crash, and commits what it writes exactly once."""

    fold: Stateful
    operator: OperatorConfig | None = None
    """The settings that its snapshots record."""
    needs: Collection[str] = ()
    """Earlier stages whose outputs it cannot do without. It stops where one of them stops."""

    def __init__(self, context: WorkerContext, name: str, partition: int) -> None:
        self.context, self.name, self.partition = context, name, partition

    def restore(self, saved: Saved | None) -> bool:
        """Sets `fold`, and says whether the snapshot held it as it is."""
        raise NotImplementedError

    def step(self, entry: Entry, offset: int, outputs: Mapping[str, Any]) -> Any:
        """Folds the entry, in a replay too. `outputs` has what the earlier stages made of it, by name."""
        raise NotImplementedError

    def emit(self, output: Any, delivery: Delivery, writes: Writes) -> None:
        """Turns what `step` returned into messages. A replay leaves it out."""
        raise NotImplementedError

    def sources(self) -> Collection[str]:
        """Earlier stages of which it needs any one. It skips what all of them have passed."""
        return ()

    def prepare(self, command: Command) -> None:
        """Fetches from Kafka what `step` will need to obey. It runs in a thread, and changes no fold."""

    def result_of(self, output: Any) -> Result | None:
        """What it made of a command, from what `step` returned. None if the command did not concern it."""
        return None

    def go_live(self) -> None:
        """Called when the replay ends, which is when changed settings may take effect."""

    def on_clock(self, writes: Writes) -> None:
        """Called several times a second. It may write to the log, but not change the fold."""

    def report(self, writes: Writes, final: bool) -> Status | None:
        """Called before each commit, for the metrics. Returns a status, if one is due."""
        return None

    def return_label(self, writes: Writes, cause: str, row_id: Id, label: Label, offset: int) -> None:
        """Dead-letters a label in a form that can be sent to the labels topic again."""
        self._return(writes, cause, {"id": row_id, "label": label}, offset)

    def return_correction(self, writes: Writes, row_id: Id, label: Label | None, offset: int) -> None:
        change = {"retract": True} if label is None else {"label": label, "replace": True}
        detail = f"{self.name} holds no label of this id: it is too old, or its record has not come"
        self._return(writes, "out-of-reach", {"id": row_id, **change}, offset, detail=detail)

    def _return(self, writes: Writes, cause: str, message: dict[str, Any], offset: int, **more: str) -> None:
        writes.dead_letter(
            msgspec.json.encode(message),
            as_text(message["id"]).encode(),
            cause=cause,
            topic=writes.topics.log,
            partition=self.partition,
            offset=offset,
            **more,
        )
        writes.after_commit.append(partial(self.context.telemetry.count_dead_letter, cause))
