"""Why a message gives no row."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from driftmill import limits
from driftmill.config import Fields

Cause = Literal[
    "broken-json",
    "not-an-object",
    "too-large",
    "too-deep",
    "too-many-columns",
    "name-too-long",
    "bad-id",
    "bad-label",
    "broken-arrow",
    "bad-schema",
    "no-record",
]
_DETAIL_LENGTH = 200
_ZEEK_ENDPOINTS = {"orig_h", "orig_p", "resp_h", "resp_p"}
"""Log shippers turn Zeek's `id.orig_h` into an object called `id`, which is not the record's id."""


@dataclass(frozen=True)
class Reject:
    index: int
    """The message's place among those decoded together."""
    cause: Cause
    detail: str


class Refused(Exception):
    """Raised where a fault is found, and turned into a `Reject` where the message's place is known."""

    def __init__(self, cause: Cause, detail: object) -> None:
        self.cause = cause
        # A library's message may quote the input, at any length and with broken text.
        self.detail = str(detail)[:_DETAIL_LENGTH].encode(errors="replace").decode()
        super().__init__(self.detail)

    def at(self, index: int) -> Reject:
        return Reject(index, self.cause, self.detail)


class PassedOver(Exception):
    """A sound message that holds no row, such as a delete."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        """One of the code's own words, never text from a record."""
        super().__init__(kind)


class RegistryUnavailable(Exception):
    """The schema registry gave no verdict, so the messages should be tried again."""


def check_size(message: bytes) -> None:
    if len(message) > limits.RECORD_BYTES:
        raise Refused("too-large", f"{len(message)} bytes; the limit is {limits.RECORD_BYTES}")


def check_depth(depth: int) -> None:
    if depth > limits.NESTING:
        raise Refused("too-deep", f"nested more than {limits.NESTING} deep")


def check_width(fields: int) -> None:
    if fields > limits.COLUMNS:
        raise Refused("too-many-columns", f"more than {limits.COLUMNS} fields")


def check_name(name: str) -> None:
    if len(name) > limits.NAME_LENGTH:
        raise Refused("name-too-long", f"a field name may have at most {limits.NAME_LENGTH} characters")


def check_container(name: str, keys: Collection[object], fields: Fields) -> None:
    """An id or a label is never an object or an array, whose parts would pass for features."""
    if name == fields.label:
        check_label(keys)
    if name == fields.id and not (keys and _ZEEK_ENDPOINTS.issuperset(keys)):
        check_id(keys)


def check_id(value: Any) -> None:
    if isinstance(value, bool):
        raise Refused("bad-id", "an id must be text or a number")
    _check_scalar(value, "bad-id", "an id")


def check_label(value: Any) -> None:
    _check_scalar(value, "bad-label", "a label")


def _check_scalar(value: Any, cause: Cause, what: str) -> None:
    if value is None:
        raise Refused(cause, f"{what} is needed")
    if not isinstance(value, str | int | float):
        raise Refused(cause, f"{what} must be text or a number")
    if isinstance(value, str) and len(value) > limits.NAME_LENGTH:
        raise Refused(cause, f"{what} may have at most {limits.NAME_LENGTH} characters")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise Refused(cause, f"{what} past 64 bits must be sent as text")


def surely_sound(values: list[Any]) -> bool:
    """Whether ids or labels pass their checks in bulk. False means only that each must be checked."""
    kinds = set(map(type, values))
    if type(None) in kinds:
        return surely_sound([value for value in values if value is not None])
    if kinds == {str}:
        return max(map(len, values)) <= limits.NAME_LENGTH
    if kinds == {int}:
        return min(values) >= -(2**63) and max(values) < 2**64
    return kinds <= {float}
