"""Turns the messages of the labels topic into labels and rejects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from driftmill.config import Fields
from driftmill.entries import CORRECTS, UNSCORED
from driftmill.records.json_objects import Flat
from driftmill.records.opening import Opener
from driftmill.records.rejects import PassedOver, Refused, Reject, check_id, check_label
from driftmill.records.roles import named
from driftmill.rows import Id, Label


@dataclass
class DecodedLabels:
    ids: list[Id] = field(default_factory=list)
    labels: list[Label | None] = field(default_factory=list)
    flags: list[int] = field(default_factory=list)
    """As in `entries.Labels`."""
    rejects: list[Reject] = field(default_factory=list)
    passed_kinds: Counter[str] = field(default_factory=Counter)


class LabelDecoder:
    """Reads `id` and `label`, or the names that the records use."""

    def __init__(self, fields: Fields, schema_registry: str | None = None) -> None:
        self._fields = fields
        # The records' Protobuf type is no label's.
        as_json = msgspec.structs.replace(fields, format="plain", protobuf=None)
        self._opener = Opener(as_json, schema_registry, needs_path=False)

    @property
    def doubts(self) -> set[str]:
        return self._opener.doubts

    def study(self, values: Sequence[bytes | None]) -> None:
        self.decode(values)

    def decode(self, values: Sequence[bytes | None]) -> DecodedLabels:
        """Raises only `RegistryUnavailable`."""
        out = DecodedLabels()
        for index, message in enumerate(values):
            try:
                flat = self._opener.flat_record(message)
                row_id, label = _value(flat, self._fields.id, "id"), _value(flat, self._fields.label, "label")
                check_id(row_id)
                flags, is_retracted = _flags(flat) if len(flat) > 2 or label is None else (0, False)
                if not is_retracted:
                    check_label(None if isinstance(label, str) and not label.strip() else label)
            except Refused as refused:
                out.rejects.append(refused.at(index))
            except PassedOver as passed:
                out.passed_kinds[passed.kind] += 1
            else:
                out.ids.append(row_id)
                out.labels.append(None if is_retracted else label)
                out.flags.append(flags)
        return out


def _flags(flat: Flat) -> tuple[int, bool]:
    """Also whether it is a retraction. A `score` that is no boolean is some field of the sender's own."""
    replaces, retracts = (_is_set(flat, name) for name in ("replace", "retract"))
    if replaces and retracts:
        raise Refused("bad-label", "it says both replace and retract")
    return CORRECTS * (replaces or retracts) + UNSCORED * (
        str(flat.get("score")).lower() == "false"
    ), retracts


def _is_set(flat: Flat, name: str) -> bool:
    """Spreadsheets and SQL spell true in several ways."""
    text = "" if (value := flat.get(name)) is None else str(value).strip().lower()
    if text not in ("true", "1", "false", "0", ""):
        raise Refused("bad-label", f"{name} must be true or false")
    return text in ("true", "1")


def _value(flat: Flat, *choices: str) -> Any:
    """Of the first of these fields that is given, in any letter case, as in a record."""
    if choices[0] in flat:
        return flat[choices[0]]
    return next((flat[name] for choice in choices for name in named(choice, tuple(flat))), None)
