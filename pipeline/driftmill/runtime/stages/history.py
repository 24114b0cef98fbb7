"""One operator's model versions on one partition: writing them, and fetching one for a rollback."""

from functools import partial

from driftmill import state
from driftmill.commands import Rollback
from driftmill.config import OperatorConfig
from driftmill.entries import Control
from driftmill.kafka.store import read_snapshots
from driftmill.kafka.writes import Writes
from driftmill.operator import Operator
from driftmill.runtime.context import WorkerContext
from driftmill.wire.history import ModelVersion, assemble_version, history_name, version_messages
from driftmill.wire.saved import Description, Saved, pack


class ModelHistory:
    def __init__(self, context: WorkerContext, operator: OperatorConfig, partition: int) -> None:
        self._context, self._operator, self._partition = context, operator, partition
        self._uncommitted: dict[int, dict[str, bytes]] = {}
        """The messages of versions that Kafka cannot yet give back."""
        self._unwritten: int | None = None
        self._fetched: dict[str, bytes] = {}

    def save(self, fold: Operator, entry: Control, offset: int) -> None:
        """Keeps the model as it stands, as the entry's version."""
        command = entry.command
        description = Description(
            operator=self._operator,
            fields=self._context.config.fields,
            time=entry.time,
            offset=offset,
            partitions=self._context.partitions,
        )
        facts = ModelVersion(
            operator=fold.name,
            version=entry.model_version,
            time=entry.time,
            who=command.who,
            why=f"before the rollback of {command.operator} to {command.to}"
            if isinstance(command, Rollback)
            else command.why,
            is_fitted=fold.model.is_fitted,
        )
        data, self._unwritten = pack(description, state.dumps(fold.predictor)), facts.version
        room = self._context.limits.rooms.get(self._context.config.topic_names().snapshots)
        self._uncommitted[facts.version] = dict(version_messages(facts, data, room))

    def write_saved(self, writes: Writes) -> None:
        if (version := self._unwritten) is None:
            return
        messages, self._unwritten = self._uncommitted[version], None
        writes.snapshots += [
            (writes.topics.snapshots, value, key, self._partition) for key, value in messages.items()
        ]
        writes.after_commit.append(partial(self._forget, version))

    def fetch(self, version: int) -> None:
        """Blocks."""
        name = history_name(self._operator.name)
        self._fetched = self._uncommitted.get(version) or read_snapshots(
            self._context.config, self._partition, [name]
        )

    def take_fetched(self, version: int) -> Saved:
        messages, self._fetched = self._fetched, {}
        return assemble_version(self._operator.name, version, messages)

    def _forget(self, version: int) -> None:
        del self._uncommitted[version]
