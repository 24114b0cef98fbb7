"""Takes a record out of what a shipper wrapped it in. Each rule looks at one message alone."""

import functools
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import msgspec
from msgspec import Raw

from driftmill import limits
from driftmill.config import Fields
from driftmill.records.connect_decimals import read_scales, with_numbers
from driftmill.records.formats import VPC_COLUMNS, ZEEK_KINDS
from driftmill.records.json_objects import parse_object
from driftmill.records.rejects import PassedOver, Refused
from driftmill.records.roles import fold

WHOLE_MESSAGE = "."
"""As `fields.record`, it turns unwrapping off."""

Members = dict[str, Raw]
"""An object's values, each still in JSON."""

_MOST_LAYERS = 4
_ZEEK_PLUGIN = "Zeek's Kafka plugin"
_ZEEK_START = b'{"conn": {"ts"'
_ZEEK_RECORD = slice(len(b'{"conn": '), -1)
_ZEEK_LOGS = frozenset(
    """conn dns http ssl files x509 weird notice dhcp stats capture_loss reporter software known_hosts
    known_services known_certs pe ocsp packet_filter broker cluster telemetry traceroute""".split()  # noqa: SIM905
)
_DEBEZIUM_ROWS = (b'"c"', b'"r"', b'"u"')
_DEBEZIUM_OTHERS = {b'"d"': "debezium-delete", b'"t"': "debezium-truncate", b'"m"': "debezium-other"}
_ELASTIC_MARKS = frozenset(["@timestamp", "@metadata", "@version"])
_TELLING_KEYS = _ELASTIC_MARKS | {"payload", "__deleted", "op"}
_FILEBEAT_OWN = ("@metadata", "@version", "agent", "ecs", "input", "host", "log")
_JSON_OBJECT = re.compile(r'\s*\{\s*"')
_VPC_LINE = re.compile(r"2 (\d{12}|unknown|-) eni-\w+( \S+){10} (OK|NODATA|SKIPDATA)\s*")
_ZEEK_TSV = re.compile(r"\d{10}\.\d{6}\t|#(separator |(set_separator|\w+_field|path|open|fields|types)\t)")

_members = msgspec.json.Decoder(Members).decode
_decode, _encode = msgspec.json.decode, msgspec.json.encode


class Envelopes:
    def __init__(self, fields: Fields, needs_path: bool = True) -> None:
        """Without `needs_path`, a message that lacks `fields.record` is the record itself."""
        self._path, self._needs_path = fields.record, needs_path
        self._wants_connections = fields.format in ("auto", "zeek")
        kept = (fields.id, fields.label, fields.time, *fields.entities, *fields.carry)
        self._kept = [name for name in kept if name]
        named = (*self._kept, *fields.ignore, *fields.categories, *fields.numbers, *fields.text)
        # Settings such as `label = "payload.label"` were written for the message as it stands.
        self._reached = {name.partition(".")[0] for name in named if "." in name}
        self._kept_roots = {fold(name) for name in self._kept} | {fold(n.split(".")[0]) for n in self._kept}
        self._rules: Sequence[tuple[str, Callable[[Members], bytes | None]]] = [
            ("Kafka Connect", self._connect),
            ("Debezium", self._debezium),
            ("Filebeat or Logstash", self._elastic),
            (_ZEEK_PLUGIN, self._zeek),
        ]
        self.seen: dict[str, None] = {}
        """The shippers whose envelopes have been opened."""

    def notes(self) -> list[str]:
        return [f"records are taken out of the envelope of {shipper}" for shipper in self.seen]

    def could_wrap(self, names: tuple[str, ...]) -> bool:
        """Whether a message that has only some of these dotted names might be an envelope."""
        return self._path != WHOLE_MESSAGE and (bool(self._path) or _could_wrap(names))

    def could_hold(self, message: dict[str, Any]) -> bool:
        """Whether a parsed message might be an envelope."""
        first = next(iter(message.values()), None)
        return (
            bool(self._path)
            or not _TELLING_KEYS.isdisjoint(message)
            or (type(first) is dict and "ts" in first)
        )

    def untag(self, messages: Sequence[Any]) -> Sequence[Any]:
        """A quick way for Zeek's connections. Where a result is a JSON object, `open` would give it too."""
        if self._path or "conn" in self._reached or _ZEEK_PLUGIN not in self.seen:
            return messages
        # With no call for each message, as this is a tenth of all decoding.
        start, head, record, brace = _ZEEK_START, slice(len(_ZEEK_START)), _ZEEK_RECORD, ord("}")
        return [
            each[record] if each and each[head] == start and each[-1] == brace else each for each in messages
        ]

    def open(self, message: bytes) -> bytes:
        """The record in a JSON object, or that object if it is bare. Raises `PassedOver` or `Refused`."""
        if self._path == WHOLE_MESSAGE:
            return message
        try:
            if self._path:
                message = self._follow_path(message, self._path)
            for _ in range(_MOST_LAYERS + 1):
                if (inner := self._peel(_read_members(message))) is None:
                    return message
                message = inner
        except RecursionError:
            raise Refused("too-deep", f"nested more than {limits.NESTING} deep") from None
        except (ValueError, msgspec.MsgspecError) as error:
            raise Refused("broken-json", error) from None
        raise Refused("too-deep", f"wrapped more than {_MOST_LAYERS} times")

    def _peel(self, outer: Members) -> bytes | None:
        for shipper, rule in self._rules:
            try:
                inner = rule(outer)
            except PassedOver:
                self.seen[shipper] = None
                raise
            if inner is not None:
                self.seen[shipper] = None
                return self._with_kept(inner, outer)
        return None

    def _follow_path(self, message: bytes, path: str) -> bytes:
        outer = _read_members(message)
        found = _find(outer, path)
        if found is not None and (inner := _as_record(found)):
            return self._with_kept(inner, outer)
        if self._needs_path:
            raise Refused("no-record", f"`fields.record` is {path!r}, but the message has no object there")
        return message

    def _with_kept(self, inner: bytes, outer: Members) -> bytes:
        """An id, a label or another named field may stand beside the record. The record's own comes first."""
        if self._kept_roots.isdisjoint(map(str.casefold, outer)):
            return inner
        record = _read_members(inner)
        beside = {
            name: value
            for name in self._kept
            if _find(record, name) is None and (value := _find(outer, name)) is not None
        }
        return _encode(record | beside) if beside else inner

    def _connect(self, outer: Members) -> bytes | None:
        if "schema" not in outer or "payload" not in outer or "payload" in self._reached:
            return None
        schema = bytes(outer["schema"])
        if (decimals := read_scales(schema)) is None or (schema == b"null" and len(outer) > 2):
            return None
        if bytes(outer["payload"]) == b"null":
            raise PassedOver("tombstone")
        record = _as_record(outer["payload"])
        return _encode(with_numbers(parse_object(record)[0], decimals)) if record and decimals else record

    def _debezium(self, outer: Members) -> bytes | None:
        if "__deleted" in outer:  # Its transform ExtractNewRecordState has taken the envelope off.
            if bytes(outer["__deleted"]) in (b'"true"', b"true"):
                raise PassedOver("debezium-delete")
            return _encode({key: value for key, value in outer.items() if not key.startswith("__")})
        operation = bytes(outer.get("op", b""))
        if (
            operation not in _DEBEZIUM_ROWS and operation not in _DEBEZIUM_OTHERS
        ) or "after" in self._reached:
            return None
        images = [outer[key] for key in ("before", "after") if key in outer]
        is_change = len(images) + _is_object(outer.get("source")) >= 2 and any(map(_is_object, images))
        if not is_change and _find(outer, "source.connector") is None:
            return None
        if operation in _DEBEZIUM_ROWS and "after" in outer and (record := _as_record(outer["after"])):
            return record
        raise PassedOver(_DEBEZIUM_OTHERS.get(operation, "debezium-other"))

    def _elastic(self, outer: Members) -> bytes | None:
        if _ELASTIC_MARKS.isdisjoint(outer):
            return None
        for key in ("message", "json"):
            if key in outer and key not in self._reached and (record := _as_record(outer[key])):
                return record
        if _find(outer, "log.offset") is None:
            return None
        # Filebeat has parsed the line, and put its own fields among the record's.
        own = [key for key in _FILEBEAT_OWN if key == "@version" or _is_object(outer.get(key))]
        if "log" not in own or "log" in self._reached:
            return None
        return _encode({key: value for key, value in outer.items() if key not in own})

    def _zeek(self, outer: Members) -> bytes | None:
        tag = next(iter(outer), "")
        if not _is_object(outer.get(tag)) or tag in self._reached:
            return None
        record = _members(outer[tag])
        is_connection = tag == "conn" or "conn_state" in record
        if "ts" not in record or not (tag in _ZEEK_LOGS or ("uid" in record and "id.orig_h" in record)):
            return None
        # The plugin adds only text beside the record: its `additional_message_values`.
        if not all(_is_text(outer[key]) or fold(key) in self._kept_roots for key in list(outer)[1:]):
            return None
        if self._wants_connections and not is_connection:
            raise PassedOver(f"zeek-{tag}" if f"zeek-{tag}" in ZEEK_KINDS else "zeek-other")
        return bytes(outer[tag])


def shows_envelope(learned: Collection[str]) -> bool:
    """Whether the fields that a model knows look like those of an envelope that was not opened."""
    return _could_wrap((*learned, *{name.partition(".")[0] for name in learned}))


@functools.lru_cache(maxsize=16)
def _could_wrap(names: tuple[str, ...]) -> bool:
    has: Collection[str] = set(names)
    return (
        ("schema" in has and "payload" in has)
        or "__deleted" in has
        or ("op" in has and any(key in has for key in ("before", "after", "source.connector")))
        or (
            not _ELASTIC_MARKS.isdisjoint(has)
            and any(key in has for key in ("message", "json", "log.offset"))
        )
        or any(
            name.endswith(".ts") and (name[:-3] in _ZEEK_LOGS or f"{name[:-3]}.uid" in has) for name in has
        )
    )


def vpc_record(line: str) -> bytes | None:
    """A line of an AWS VPC flow log in the default format, as JSON."""
    if line.split() == list(VPC_COLUMNS):
        raise PassedOver("header")
    if not _VPC_LINE.fullmatch(line):
        return None
    return _encode({name: cell for name, cell in zip(VPC_COLUMNS, line.split(), strict=False) if cell != "-"})


def _read_members(message: bytes) -> Members:
    try:
        return _members(message)
    except msgspec.DecodeError:
        return _members(parse_object(message)[1])


def _is_object(value: Raw | None) -> bool:
    return value is not None and memoryview(value)[:1] == b"{"


def _is_text(value: Raw) -> bool:
    return memoryview(value)[:1] == b'"'


def _as_record(value: Raw) -> bytes | None:
    """An object, or the record that a string holds."""
    if not _is_text(value):
        return bytes(value) if _is_object(value) else None
    text = _decode(value)
    if _JSON_OBJECT.match(text):
        return text.encode()
    if _ZEEK_TSV.match(text):
        raise Refused("no-record", "a line of a Zeek TSV log names no fields; set Zeek's LogAscii::use_json")
    return vpc_record(text)


def _find(members: Members, name: str) -> Raw | None:
    """The value under a dotted name in any letter case, unless it is null."""
    wanted = name.casefold()
    for key, value in members.items():
        if (folded := key.casefold()) == wanted and bytes(value) != b"null":
            return value
        is_inside = wanted.startswith(f"{folded}.") and _is_object(value)
        if is_inside and (found := _find(_members(value), wanted[len(folded) + 1 :])) is not None:
            return found
    return None
