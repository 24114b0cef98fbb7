"""Decodes a topic, where the reading of a message can depend on what else the topic holds."""

import msgspec

from driftmill.config import Fields
from driftmill.records.decoder import Decoded, Messages, Position, RecordDecoder
from driftmill.records.formats import ALL_ZEEK_LOGS, ZEEK_KINDS
from driftmill.records.other_events import shows_connections

NO_CONNECTIONS = (
    "the topic shows no conn rows, so Zeek's other logs are read as records. They will be passed over once "
    f'a conn row comes, unless you set `fields.format = "{ALL_ZEEK_LOGS}"` or name one log there'
)


class TopicDecoder(RecordDecoder):
    """Passes over Zeek's other logs only once it has met a connection."""

    def __init__(self, fields: Fields, schema_registry: str | None = None) -> None:
        super().__init__(fields, schema_registry)
        self._all_logs: RecordDecoder | None = None
        self._is_settled = fields.format not in ("auto", "zeek")
        self._schema_registry = schema_registry

    @property
    def reads_other_logs(self) -> bool:
        return self._all_logs is not None and not self._is_settled

    @property
    def doubts(self) -> set[str]:
        """The readings so far that other messages of the topic could overturn."""
        return self._opener.doubts | ({ALL_ZEEK_LOGS} if self.reads_other_logs else set())

    def study(self, values: Messages) -> None:
        self._decode_flows(values, str)

    def decode(self, values: Messages, position: Position) -> Decoded:
        decoded = self._decode_flows(values, position)
        if self._is_settled or ZEEK_KINDS.keys().isdisjoint(decoded.passed_kinds):
            return decoded
        if self._all_logs is None:
            fields = msgspec.structs.replace(self._fields, format=ALL_ZEEK_LOGS)
            self._all_logs = RecordDecoder(fields, self._schema_registry)
        return self._all_logs.decode(values, position)

    def _decode_flows(self, values: Messages, position: Position) -> Decoded:
        decoded = super().decode(values, position)
        if not self._is_settled and "zeek" in self.formats:
            self._is_settled = any(map(shows_connections, decoded.names))
        return decoded
