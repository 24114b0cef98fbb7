"""Turns the messages of the records and labels topics into rows, labels and rejects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from driftmill.config import Fields
from driftmill.records.arrow_blocks import is_block, read_block
from driftmill.records.columns import Columns, build_batch
from driftmill.records.formats import find_format
from driftmill.records.json_objects import ExactFields, Flat, dense_runs, flatten, parse_object, to_columns
from driftmill.records.json_shapes import CELLS_AT_ONCE, ShapedDecoder
from driftmill.records.registry import Registry, is_framed
from driftmill.records.rejects import (
    Refused,
    RegistryUnavailable,
    Reject,
    check_id,
    check_label,
    surely_sound,
)
from driftmill.records.roles import assign_roles, named
from driftmill.rows import Batch, Id, Label, objects

__all__ = ["Decoded", "DecodedLabels", "LabelDecoder", "RecordDecoder", "RegistryUnavailable", "Reject"]

Messages = Sequence[bytes | None]
Position = Callable[[int], str]


@dataclass
class Decoded:
    batches: list[Batch] = field(default_factory=list)
    """In the messages' order, none empty."""
    names: list[tuple[str, ...]] = field(default_factory=list)
    """For each batch, all the fields of its records, features or not."""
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

    def decode(self, values: Messages, position: Position) -> Decoded:
        """`position` gives the id of a record that has none. Raises only `RegistryUnavailable`."""
        out = Decoded()
        start = 0
        while start < len(values):
            messages = values[start : start + CELLS_AT_ONCE // max(self._shaped.width, 256)]
            self._add_messages(out, range(start, start + len(messages)), messages, position)
            start += len(messages)
        out.rejects.sort(key=lambda reject: reject.index)
        return out

    def _add_messages(
        self, out: Decoded, indexes: Sequence[int], messages: Messages, position: Position
    ) -> None:
        columns, misfits = self._shaped.decode(messages)
        if not misfits:
            self._add_records(out, columns, indexes, messages, position)
        elif any(is_block(messages[place]) for place in misfits):
            self._add_runs(out, indexes, messages, position)
        else:
            sound: dict[int, Any] = dict(zip(indexes, messages, strict=True))
            self._mend_or_reject(out, sound, [indexes[place] for place in misfits])
            if len(sound) == len(messages) - len(misfits):
                self._add_records(out, columns, list(sound), list(sound.values()), position)
            else:
                self._add_sound(out, list(sound), list(sound.values()), position)

    def _add_runs(self, out: Decoded, indexes: Sequence[int], messages: Messages, position: Position) -> None:
        """For Arrow blocks, and for any other messages between them."""
        for are_blocks, run in groupby(zip(indexes, messages, strict=True), lambda pair: is_block(pair[1])):
            if not are_blocks:
                run_indexes, run_messages = zip(*run, strict=True)
                self._add_messages(out, run_indexes, run_messages, position)
                continue
            for index, block in run:
                try:
                    self._add_block(out, block or b"", position(index))
                except Refused as refused:
                    out.rejects.append(refused.at(index))

    def _mend_or_reject(self, out: Decoded, messages: dict[int, Any], misfits: list[int]) -> None:
        """Removes the faulty messages, rewrites the other misfits as strict JSON, and learns their shapes."""
        for index in misfits:
            try:
                messages[index] = _unframed(messages[index], self._registry)
                if not self._shaped.fits(messages[index]):
                    record, messages[index] = parse_object(messages[index])
                    self._shaped.learn(record, len(flatten(record, self._fields)))
            except Refused as refused:
                out.rejects.append(refused.at(index))
                del messages[index]

    def _add_sound(self, out: Decoded, indexes: list[int], messages: list[bytes], position: Position) -> None:
        """By the shape if it now covers them all, else by the general way."""
        columns, misfits = self._shaped.decode(messages)
        if not misfits:
            self._add_records(out, columns, indexes, messages, position)
            return
        kept, records = [], []
        for index, message in zip(indexes, messages, strict=True):
            try:
                records.append(flatten(parse_object(message)[0], self._fields))
                kept.append((index, message))
            except Refused as refused:
                out.rejects.append(refused.at(index))
        for part in dense_runs(records):
            run_indexes, run_messages = zip(*kept[part], strict=True)
            self._add_records(
                out, to_columns(records[part], self._exact), run_indexes, run_messages, position
            )

    def _add_records(
        self, out: Decoded, columns: Columns, indexes: Sequence[int], messages: Messages, position: Position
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
            out.batches.append(replace(batch, originals=originals))
            out.names.append(tuple(columns))

    def _add_block(self, out: Decoded, message: bytes, position: str) -> None:
        columns, count = read_block(message, self._fields)
        # A dead letter holds the whole message, so a block is taken whole or not at all.
        for row, refused in _faults(columns, self._fields).items():
            raise Refused(refused.cause, f"row {row}: {refused.detail}")
        batch, kept = build_batch(columns, count, self._fields, lambda row: f"{position}:{row}")
        out.passed_over += count - len(kept)
        if len(batch):
            out.batches.append(batch)
            out.names.append(tuple(columns))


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
                row_id, label = _value(flat, self._fields.id, "id"), _value(flat, self._fields.label, "label")
                check_id(row_id)
                check_label(None if isinstance(label, str) and not label.strip() else label)
            except Refused as refused:
                out.rejects.append(refused.at(index))
            else:
                out.ids.append(row_id)
                out.labels.append(label)
        return out


def _value(flat: Flat, *choices: str) -> Any:
    """Of the first of these fields that is given, in any letter case, as in a record."""
    if choices[0] in flat:
        return flat[choices[0]]
    return next((flat[name] for choice in choices for name in named(choice, tuple(flat))), None)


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
