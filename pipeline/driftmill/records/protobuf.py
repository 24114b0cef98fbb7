"""Protobuf messages as the JSON records that they stand for."""

import functools
import re
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, empty_pb2, json_format, message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError, Message

from driftmill import limits
from driftmill.errors import UserError
from driftmill.records import goflow2
from driftmill.records.rejects import Refused, check_width

_ADDRESS_NAME = re.compile(r"addr|(^|_)ip($|_)|hop", re.IGNORECASE)
_FAMILIES = {4: socket.AF_INET, 16: socket.AF_INET6}
_MAKE_DESCRIPTORS = "protoc --include_imports --descriptor_set_out=FILE YOUR.proto"

Convert = Callable[[Any], Any]


def read_varint(data: bytes, start: int = 0) -> tuple[int, int]:
    """The number and the place after it. The number is -1 where there is none."""
    number = 0
    for place, byte in enumerate(data[start : start + 5]):
        number |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            return number, start + place + 1
    return -1, start


def _unprefixed(message: bytes) -> bytes | None:
    """What follows a length prefix, if the message starts with its own length."""
    length, start = read_varint(message)
    return message[start:] if 0 < length == len(message) - start else None


def _parse(kind: type[Message], body: bytes | None) -> Message | None:
    try:
        return None if body is None else kind.FromString(body)
    except (DecodeError, UnicodeDecodeError):
        return None


class ProtobufType:
    """One type of message."""

    def __init__(self, descriptor: Descriptor) -> None:
        self.name = descriptor.full_name
        self._class = message_factory.GetMessageClass(descriptor)

    def to_json(self, body: bytes) -> bytes:
        """Of a message with no length prefix."""
        return self._spell(self._best([body]))

    def either_to_json(self, message: bytes) -> bytes:
        """Of a message with a length prefix or without."""
        return self._spell(self._best([message, _unprefixed(message)]))

    def _best(self, bodies: list[bytes | None]) -> Message:
        """A first tag can pass for a length, so the reading wins of which the schema explains more."""
        shares: list[tuple[float, Message]] = []
        for body in bodies:
            if body is not None and (parsed := _parse(self._class, body)) is not None:
                parsed.DiscardUnknownFields()
                if share := min(len(parsed.SerializePartialToString()) / len(body), 1) if body else 1:
                    shares.append((share, parsed))
        if not shares:
            raise Refused("bad-schema", f"it is not a Protobuf message of the type {self.name}")
        if len(shares) == 2 and shares[0][0] == shares[1][0]:
            raise Refused("bad-schema", f"it reads as a {self.name} both with a length prefix and without")
        return max(shares, key=lambda pair: pair[0])[1]

    def _spell(self, parsed: Message) -> bytes:
        # An empty inner message takes two bytes, and would unfold into all its fields.
        if parsed.ByteSize() > 2 * limits.COLUMNS:
            check_width(sum(1 for _ in islice(_inner_messages(parsed), limits.COLUMNS + 1)))
        try:
            return msgspec.json.encode(_plain(parsed))
        except (ValueError, TypeError, OverflowError, RecursionError, json_format.Error) as error:
            raise Refused("bad-schema", f"a value in this {self.name} cannot be read: {error}") from None


class Goflow2Type(ProtobufType):
    """Version 2's flow. Version 1 wrote no length prefix, and gave some field numbers other meanings."""

    def __init__(self) -> None:
        super().__init__(build_pool([goflow2.schema()]).FindMessageTypeByName(goflow2.MESSAGE))

    def is_flow(self, body: bytes | None) -> bool:
        parsed: Any = _parse(self._class, body)
        return parsed is not None and parsed.time_received_ns > 0

    def either_to_json(self, message: bytes) -> bytes:
        for body in (_unprefixed(message), message):
            if body and self.is_flow(body):
                return self.to_json(body)
        raise Refused(
            "bad-schema", "it is no flow of goflow2 version 2; for another type, set `fields.protobuf`"
        )


goflow2_type = functools.cache(Goflow2Type)


def advice(message: bytes) -> str | None:
    """What to set, if these bytes look like Protobuf."""
    body = _unprefixed(message)
    if goflow2_type().is_flow(body):
        return 'it looks like goflow2\'s length-prefixed Protobuf; set `fields.format = "goflow2"`'
    for candidate, what in [(body, "length-prefixed Protobuf"), (message, "Protobuf")]:
        # Printable text can parse too.
        if candidate and min(candidate) < 0x20 and _parse(empty_pb2.Empty, candidate) is not None:
            return f"it looks like {what}; set `fields.protobuf` to a descriptor file ({_MAKE_DESCRIPTORS})"
    return None


def build_pool(files: Iterable[descriptor_pb2.FileDescriptorProto]) -> descriptor_pool.DescriptorPool:
    """Each file must follow those that it imports."""
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    return pool


def load_type(path: str, name: str | None) -> ProtobufType:
    """From a descriptor set. Its last file's only message needs no name."""
    try:
        files = descriptor_pb2.FileDescriptorSet.FromString(Path(path).expanduser().read_bytes()).file
        pool, last = build_pool(files), files[-1].name
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except (DecodeError, TypeError, IndexError) as error:
        raise UserError(f"{path} is no whole descriptor set; make one with {_MAKE_DESCRIPTORS}") from error
    own = list(pool.FindFileByName(last).message_types_by_name.values())
    every = [each for file in files for each in pool.FindFileByName(file.name).message_types_by_name.values()]
    chosen = own if name is None else [each for each in every if name in (each.full_name, each.name)]
    if len(chosen) != 1:
        listed = ", ".join(each.full_name for each in own[:20])
        raise UserError(f"set `fields.protobuf_message` or --protobuf-message to a type of {path}: {listed}")
    return ProtobufType(chosen[0])


def _inner_messages(message: Message) -> Iterator[Message]:
    for field, value in message.ListFields():
        values = value.values() if isinstance(value, Mapping) else value if field.is_repeated else [value]
        for inner in values if field.message_type else ():
            if isinstance(inner, Message):
                yield inner
                yield from _inner_messages(inner)


def _plain(message: Any) -> Any:
    """Unlike Protobuf's own JSON, it keeps the zeros that the wire leaves out, and all numbers as such."""
    descriptor = message.DESCRIPTOR
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        return None if descriptor.name == "BytesValue" else message.value
    if descriptor.full_name == "google.protobuf.Duration":
        return message.seconds + message.nanos / 1e9
    if descriptor.full_name == "confluent.type.Decimal":
        unscaled = int.from_bytes(message.value, signed=True)
        return float(f"{unscaled}e{-message.scale}")
    if descriptor.file.name in ("google/protobuf/timestamp.proto", "google/protobuf/struct.proto"):
        return json_format.MessageToDict(message)
    return {
        name: convert(getattr(message, name)) if convert else getattr(message, name)
        for name, has_presence, convert in _plan(descriptor)
        if not has_presence or message.HasField(name)
    }


@functools.lru_cache(maxsize=1024)
def _plan(descriptor: Descriptor) -> list[tuple[str, bool, Convert | None]]:
    return [(field.name, field.has_presence, _field_converter(field)) for field in descriptor.fields]


def _field_converter(field: FieldDescriptor) -> Convert | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        item = _value_converter(field.message_type.fields_by_name["value"]) or (lambda value: value)
        return lambda entries: {str(key): item(entries[key]) for key in sorted(entries)}
    convert = _value_converter(field)
    if not field.is_repeated:
        return convert
    return (lambda values: list(map(convert, values))) if convert else list


def _value_converter(field: FieldDescriptor) -> Convert | None:
    if field.message_type:
        return _plain
    if field.type == field.TYPE_BYTES:
        return _address if _ADDRESS_NAME.search(field.name) else lambda _: None
    if field.type == field.TYPE_FLOAT:
        return lambda number: float(f"{number:.7g}")
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
    elif not (names := goflow2.VALUE_NAMES.get(field.full_name, {})):
        return None
    return lambda number: names.get(number, number)


def _address(packed: bytes) -> str | None:
    return socket.inet_ntop(_FAMILIES[len(packed)], packed) if len(packed) in _FAMILIES else None
