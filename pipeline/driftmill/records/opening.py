"""From a message in any encoding and any envelope to its record in JSON. Files come through here too."""

import contextlib
import re
from typing import TYPE_CHECKING

from driftmill.config import Fields
from driftmill.records.envelopes import Envelopes, vpc_record
from driftmill.records.json_objects import Flat, flatten, parse_object
from driftmill.records.registry import Registry, is_framed
from driftmill.records.rejects import PassedOver, Refused, check_size

if TYPE_CHECKING:
    from driftmill.records.protobuf import ProtobufType

_LIKE_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*\{")
_SENDS_TOMBSTONES = frozenset(["Debezium", "Kafka Connect"])


class Opener:
    def __init__(self, fields: Fields, schema_registry: str | None = None, needs_path: bool = True) -> None:
        self._fields = fields
        self.envelopes = Envelopes(fields, needs_path)
        self._registry = Registry(schema_registry) if schema_registry else None
        self.protobuf = _protobuf_type(fields)
        self._has_refused_null = False

    @property
    def doubts(self) -> set[str]:
        """A message with no value is a tombstone if any envelope on its topic is a database's."""
        return {"tombstone"} if self._has_refused_null and not self._expects_tombstones else set()

    @property
    def _expects_tombstones(self) -> bool:
        return not _SENDS_TOMBSTONES.isdisjoint(self.envelopes.seen)

    def flat_record(self, message: bytes | None) -> Flat:
        """Raises what `open` does."""
        # Most messages are bare JSON, and are parsed only once.
        if not (self.envelopes.seen or self.protobuf or self._registry):
            try:
                record = parse_object(message)[0]
            except Refused:
                record = None
            if record is not None and not self.envelopes.could_hold(record):
                return flatten(record, self._fields)
        return flatten(parse_object(self.open(message))[0], self._fields)

    def open(self, message: bytes | None) -> bytes:
        """A bare record is unchanged. Raises `PassedOver`, `Refused`, `RegistryUnavailable`."""
        if message is None or message == b"null":
            # Elsewhere a message with no value is a producer's fault, and should be seen.
            if self._expects_tombstones:
                raise PassedOver("tombstone")
            self._has_refused_null = True
            raise Refused("not-an-object", "the message has no value")
        check_size(message)
        if is_framed(message):
            if self._registry is None:
                raise Refused(
                    "broken-json", "it starts as a Schema Registry message does; set `schema_registry`"
                )
            return self.envelopes.open(self._registry.to_json(message))
        if not _LIKE_JSON.match(message) and (record := self._other_encoding(message)):
            return self.envelopes.open(record)
        try:
            return self.envelopes.open(message)
        except Refused as refused:
            if refused.cause != "broken-json":
                raise
            # A brace is also the length prefix of a Protobuf message of 123 bytes.
            if self.protobuf:
                with contextlib.suppress(Refused):
                    return self.envelopes.open(self.protobuf.either_to_json(message))
                raise
            from driftmill.records.protobuf import advice

            raise Refused("broken-json", advice(message) or refused.detail) from None

    def _other_encoding(self, message: bytes) -> bytes | None:
        if self.protobuf and message:
            return self.protobuf.either_to_json(message)
        return vpc_record(message.decode(errors="replace"))


def _protobuf_type(fields: Fields) -> "ProtobufType | None":
    if not fields.protobuf and fields.format != "goflow2":
        return None
    from driftmill.records import protobuf

    if fields.protobuf:
        return protobuf.load_type(fields.protobuf, fields.protobuf_message)
    return protobuf.goflow2_type()
