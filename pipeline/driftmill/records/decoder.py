"""Turns the messages of the records and labels topics into rows, labels and rejects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from driftmill.config import Fields
from driftmill.records import arrow_blocks
from driftmill.records.columns import Columns, build_batch
from driftmill.records.formats import find_format
from driftmill.records.json_objects import ExactFields, dense_runs, flatten, parse_object, to_columns
from driftmill.records.json_shapes import ShapedDecoder
from driftmill.records.registry import Registry, is_framed
from driftmill.records.rejects import (
    Refused,
    RegistryUnavailable,
    Reject,
    check_id,
    check_label,
    surely_sound,
)
from driftmill.records.roles import assign_roles
from driftmill.rows import Batch, Id, Label, objects

__all__ = ["Decoded", "DecodedLabels", "LabelDecoder", "RecordDecoder", "RegistryUnavailable", "Reject"]

Messages = Sequence[bytes | None]
_CELLS_AT_ONCE = 1024 * 1024


@dataclass
class Decoded:
    batches: list[Batch] = field(default_factory=list)
    """In the messages' order, none empty."""
    rejects: list[Reject] = field(default_factory=list)
    passed_over: int = 0
    """Sound records that the flow format has no use for, such as Suricata's other events."""


@dataclass
class DecodedLabels:
    ids: list[Id] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)


class RecordDecoder:
    """Keeps only a cache between calls: the same messages always give the same rows."""

    def __init__(self, fields: Fields, schema_registry: str | None = None) -> None:
        find_format((), fields.format)  # A wrong name is refused now, not at the first record.
        self._fields = fields
        self._registry = Registry(schema_registry) if schema_registry else None
        self._exact = ExactFields(fields)
        self._shaped = ShapedDecoder(self._exact)

    def decode(self, values: Messages, position: Callable[[int], str]) -> Decoded:
        """`position` gives the id of a record that has none. Raises only `RegistryUnavailable`."""
        out = Decoded()
        start = 0
        while start < len(values):
            messages = values[start : start + _CELLS_AT_ONCE // max(self._shaped.width, 256)]
            indexes = range(start, start + len(messages))
            if (structs := self._shaped.decode(messages)) is not None:
                self._add_records(out, self._shaped.columns(structs), indexes, messages, position)
            else:
                for is_block, run in groupby(indexes, lambda index: arrow_blocks.is_block(values[index])):
                    (self._decode_blocks if is_block else self._decode_any)(out, list(run), values, position)
            start += len(messages)
        out.rejects.sort(key=lambda reject: reject.index)
        return out

    def _decode_any(self, out: Decoded, run: list[int], values: Messages, position: Callable) -> None:
        """For messages of which some are faulty, framed, or of a new shape."""
        indexes, messages = self._sound_json(out, run, values)
        if not messages:
            return
        small = len(messages) * self._shaped.width <= _CELLS_AT_ONCE
        if small and (structs := self._shaped.decode(messages)) is not None:
            self._add_records(out, self._shaped.columns(structs), indexes, messages, position)
            return
        records = [flatten(parse_object(message)[0], self._fields) for message in messages]
        for part in dense_runs(records):
            self._add_records(
                out, to_columns(records[part], self._exact), indexes[part], messages[part], position
            )

    def _sound_json(self, out: Decoded, run: list[int], values: Messages) -> tuple[list[int], list[Any]]:
        """Rejects the faulty messages, gives the rest as strict JSON, and learns their shapes."""
        indexes, messages, learned = [], [], False
        for index in run:
            message = values[index]
            try:
                message = _unframed(message, self._registry)
                if not self._shaped.fits(message):
                    record, message = parse_object(message)
                    self._shaped.learn(record, len(flatten(record, self._fields)))
                    learned = True
            except Refused as refused:
                out.rejects.append(refused.at(index))
            else:
                indexes.append(index)
                messages.append(message)
        if learned:
            self._shaped.settle()
        return indexes, messages

    def _add_records(
        self, out: Decoded, columns: Columns, indexes: Sequence[int], messages: Messages, position: Callable
    ) -> None:
        if faults := _faults(columns, self._fields):
            out.rejects += [refused.at(indexes[row]) for row, refused in faults.items()]
            sound = [row for row in range(len(indexes)) if row not in faults]
            columns = {name: column[sound] for name, column in columns.items()}
            indexes, messages = [indexes[row] for row in sound], [messages[row] for row in sound]
        batch, kept = build_batch(columns, len(indexes), self._fields, lambda row: position(indexes[row]))
        out.passed_over += len(indexes) - len(kept)
        originals = objects(messages)[kept]
        originals[batch.is_labelled()] = None
        if len(batch):
            out.batches.append(Batch(batch.rows, batch.ids, batch.labels, originals))

    def _decode_blocks(self, out: Decoded, run: list[int], values: Messages, position: Callable) -> None:
        for index in run:
            try:
                self._add_block(out, values[index] or b"", position(index))
            except Refused as refused:
                out.rejects.append(refused.at(index))

    def _add_block(self, out: Decoded, message: bytes, position: str) -> None:
        columns, count = arrow_blocks.read_block(message, self._fields)
        # A dead letter holds the whole message, so a block is taken whole or not at all.
        for row, refused in _faults(columns, self._fields).items():
            raise Refused(refused.cause, f"row {row}: {refused.detail}")
        batch, kept = build_batch(columns, count, self._fields, lambda row: f"{position}:{row}")
        out.passed_over += count - len(kept)
        if len(batch):
            out.batches.append(batch)


class LabelDecoder:
    """Reads `id` and `label`, or the names that the records use."""

    def __init__(self, fields: Fields, schema_registry: str | None = None) -> None:
        self._fields = fields
        self._registry = Registry(schema_registry) if schema_registry else None

    def decode(self, values: Messages) -> DecodedLabels:
        """Raises only `RegistryUnavailable`."""
        out = DecodedLabels()
        for index, message in enumerate(values):
            try:
                flat = flatten(parse_object(_unframed(message, self._registry))[0], self._fields)
                row_id: Any = flat.get(self._fields.id, flat.get("id"))
                label: Any = flat.get(self._fields.label, flat.get("label"))
                check_id(row_id)
                check_label(None if isinstance(label, str) and not label.strip() else label)
            except Refused as refused:
                out.rejects.append(refused.at(index))
            else:
                out.ids.append(row_id)
                out.labels.append(label)
        return out


def _unframed(message: Any, registry: Registry | None) -> bytes | None:
    if not is_framed(message):
        return message
    if registry is None:
        raise Refused("broken-json", "it starts as a Schema Registry message does; set `schema_registry`")
    return registry.to_json(message)


def _faults(columns: Columns, fields: Fields) -> dict[int, Refused]:
    """The rows whose id or label is unfit."""
    roles, faults = assign_roles(tuple(columns), fields), {}
    for names, check in [(roles.labels, check_label), (roles.ids, check_id)]:
        for column in (columns[name] for name in names):
            if column.dtype == object and not surely_sound(column.tolist()):
                for row in np.flatnonzero(np.not_equal(column, np.array(None))).tolist():
                    try:
                        check(column[row])
                    except Refused as refused:
                        faults[row] = refused
    return faults
