"""Keeps the context fold on partition 0 of the snapshots topic, in step with what intake has committed.

Each transaction adds what the fold read in it to a journal, and now and then a snapshot starts a new journal.
The keys are _context/SLOT/events/N. A value is a version byte, its snapshot's number, then the stored events.
"""

import logging
import struct
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count

from driftmill import state
from driftmill.config import Config
from driftmill.context.fold import Context, Events
from driftmill.context.settings import wants_context
from driftmill.errors import UserError
from driftmill.kafka.limits import MessageLimits
from driftmill.kafka.store import read_snapshots
from driftmill.kafka.writes import Writes
from driftmill.model.context_view import columns_of_kind
from driftmill.rows import Batch
from driftmill.wire.saved import Description, pack
from driftmill.wire.snapshots import SLOTS, assemble, snapshot_messages

_NAME = "_context"
_VERSION = 1
_HEADER = struct.Struct(">BQ")
_ENTRY_ROWS = 4000
"""Under Kafka's default message limit."""
_KEY_BYTES = 32
_MOST_ROWS, _MOST_ENTRIES = 500_000, 4000
"""A journal's length, which a restart has to fold again."""

log = logging.getLogger(__name__)


class ContextJournal:
    """Load it after fencing the last writer, and again after any failed transaction."""

    def __init__(self, config: Config, limits: MessageLimits) -> None:
        self._config, self._limits = config, limits
        self._kinds = {wants_context(operator) for operator in config.operators if operator.context}
        messages = read_snapshots(config, 0, [_NAME])
        saved, faults = assemble(_NAME, messages)
        for fault in faults:
            log.warning("A snapshot of the context is damaged (%s).", fault)
        self._rows = self._entries = 0
        if saved and saved.description.fields.entities == config.fields.entities:
            self.context: Context = state.loads(saved.state())
            self._sequence, self._is_saved = saved.description.sequence, not faults
            self._replay(messages)
            # Where the newer snapshot is damaged, its journal continues that of the older.
            if faults:
                self._sequence += 1
                self._replay(messages)
            return
        if messages:
            log.warning("Context starts afresh: %s.", "its entities changed" if saved else "none can be read")
        numbers = [_HEADER.unpack_from(data)[1] for key, data in messages.items() if "/events/" in key]
        self.context, self._is_saved = Context(config.fields.entities), False
        self._sequence = max([saved.description.sequence if saved else 0, *numbers])

    def add_to(self, batch: Batch, writes: Writes) -> Iterator[Batch]:
        """The batch with its context, in parts. `writes` gets what must be committed with them."""
        if batch.entities is None:
            yield batch
            return
        for start in range(0, len(batch), _ENTRY_ROWS):
            yield from self._add_part(batch[start : start + _ENTRY_ROWS], writes)

    def _add_part(self, part: Batch, writes: Writes) -> Iterator[Batch]:
        if not self._is_saved or self._rows >= _MOST_ROWS or self._entries >= _MOST_ENTRIES:
            self._snapshot(writes)
        events, room = self.context.events(part), self._limits.rooms.get(writes.topics.snapshots)
        data = _HEADER.pack(_VERSION, self._sequence) + state.dumps(events)
        if room and len(data) + _KEY_BYTES > room and len(part) > 1:
            for half in part[: len(part) // 2], part[len(part) // 2 :]:
                yield from self._add_part(half, writes)
            return
        writes.snapshots.append((writes.topics.snapshots, data, self._key(self._entries), 0))
        self._rows, self._entries = self._rows + len(part), self._entries + 1
        columns = self.context.step(events)
        # The log and the joiner are spared the columns that no operator reads.
        if len(self._kinds) == 1:
            columns = columns_of_kind(columns, *self._kinds)
        yield replace(part, context=columns)

    def _key(self, entry: int) -> str:
        return f"{_NAME}/{self._sequence % SLOTS}/events/{entry}"

    def _replay(self, messages: Mapping[str, bytes]) -> None:
        for self._entries in count():
            data = messages.get(self._key(self._entries))
            if data is None or _HEADER.unpack_from(data)[1] != self._sequence:
                return
            if data[0] > _VERSION:
                raise UserError("a newer driftmill saved the context; upgrade to read it")
            events: Events = state.loads(data[_HEADER.size :])
            self._rows += len(self.context.step(events))

    def _snapshot(self, writes: Writes) -> None:
        self._sequence += 1
        self._rows, self._entries, self._is_saved = 0, 0, True
        description = Description(
            operator=None, fields=self._config.fields, time=time.time(), sequence=self._sequence
        )
        data = pack(description, state.dumps(self.context))
        room = self._limits.rooms.get(writes.topics.snapshots)
        for key, value in snapshot_messages(_NAME, self._sequence, data, room):
            writes.snapshots.append((writes.topics.snapshots, value, key, 0))
