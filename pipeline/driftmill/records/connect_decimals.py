"""Kafka Connect writes a decimal as Base64 bytes, whose scale only the message's schema tells."""

import base64
import functools
from typing import Any

import msgspec

from driftmill.records.rejects import Refused

Scales = dict[str, Any]
"""For each field with decimals: its scale, None if each value has its own, or the `Scales` inside it."""

_LONGEST_DECIMAL = 256


class _Schema(msgspec.Struct):
    type: str
    field: str = ""
    name: str | None = None
    parameters: dict[str, Any] | None = None
    fields: list["_Schema"] = []
    items: "_Schema | None" = None


_decode_schema = msgspec.json.Decoder(_Schema | None).decode


@functools.lru_cache(maxsize=16)
def read_scales(schema: bytes) -> Scales | None:
    """None if that is no schema of Connect's."""
    try:
        parsed = _decode_schema(schema)
    except msgspec.ValidationError:
        return None
    return {} if parsed is None else _scales(parsed)


def _scales(struct: _Schema) -> Scales:
    scales: Scales = {}
    for field in struct.fields:
        kind = field.items or field
        if kind.name == "org.apache.kafka.connect.data.Decimal":
            scales[field.field] = str((kind.parameters or {}).get("scale", 0))
        elif kind.name == "io.debezium.data.VariableScaleDecimal":
            scales[field.field] = None
        elif inner := _scales(kind):
            scales[field.field] = inner
    return scales


def with_numbers(value: Any, scale: Scales | str | None) -> Any:
    """The value with each decimal in it as a number."""
    if isinstance(value, list):
        return [with_numbers(item, scale) for item in value]
    if isinstance(value, dict) and isinstance(scale, dict):
        return value | {key: with_numbers(value[key], inner) for key, inner in scale.items() if key in value}
    if isinstance(value, dict) and scale is None:
        return with_numbers(value.get("value"), str(value.get("scale")))
    if not isinstance(value, str) or not isinstance(scale, str):
        return value
    try:
        unscaled = int.from_bytes(base64.b64decode(value[:_LONGEST_DECIMAL], validate=True), signed=True)
        return float(f"{unscaled}e{-int(scale)}") if int(scale) else unscaled
    except ValueError:
        raise Refused("bad-schema", f"its schema calls {value!r} a decimal, which it is not") from None
