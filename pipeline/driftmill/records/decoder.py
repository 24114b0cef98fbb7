"""Turns the messages of the records topic into rows and rejects."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from driftmill.config import Fields
from driftmill.records.arrow_blocks import is_block, read_block
from driftmill.records.columns import Columns, build_batch
from driftmill.records.formats import PLAIN, find_format
from driftmill.records.json_objects import ExactFields, dense_runs, flatten, parse_object, to_columns
from driftmill.records.json_shapes import CELLS_AT_ONCE, ShapedDecoder
from driftmill.records.label_decoder import DecodedLabels, LabelDecoder
from driftmill.records.opening import Opener
from driftmill.records.other_events import other_kinds
from driftmill.records.rejects import (
    PassedOver,
    Refused,
    RegistryUnavailable,
    Reject,
    check_id,
    check_label,
    surely_sound,
)
from driftmill.records.roles import assign_roles
from driftmill.rows import Batch, is_present, objects

__all__ = ["Decoded", "DecodedLabels", "LabelDecoder", "RecordDecoder", "RegistryUnavailable", "Reject"]

Messages = Sequence[bytes | None]
Position = Callable[[int], str]


@dataclass
class Decoded:
    batches: list[Batch] = field(default_factory=list)
    """In the messages' order, none empty."""
    names: list[tuple[str, ...]] = field(default_factory=list)
    """For each batch, all the fields of its records, features or not."""
    indexes: list[np.ndarray] = field(default_factory=list)
    """For each batch, the message from which each row came."""
    rejects: list[Reject] = field(default_factory=list)
    passed_kinds: Counter[str] = field(default_factory=Counter)
    """Sound messages that hold no row, such as deletes or Suricata's other events, by kind."""

    @property
    def passed_over(self) -> int:
        return self.passed_kinds.total()


class RecordDecoder:
    """Keeps only a cache between calls: the same messages always give the same rows."""

    def __init__(self, fields: Fields, schema_registry: str | None = None) -> None:
        find_format((), fields.format)  # A wrong name is refused now, not at the first record.
        self._fields = fields
        self._opener = Opener(fields, schema_registry)
        self._exact = ExactFields(fields)
        self._shaped = ShapedDecoder(self._exact)
        self.formats: set[str] = set()
        """The flow formats met so far."""

    def notes(self) -> list[str]:
        """How the messages so far were unwrapped, for a person to check."""
        return self._opener.envelopes.notes()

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
        guesses = self._opener.envelopes.untag(messages)
        columns, misfits = self._shaped.decode(guesses)
        # Bare records can teach the shape all the fields of an envelope.
        unsure = range(len(messages)) if self._opener.envelopes.could_wrap(self._shaped.names) else misfits
        if not unsure:
            self._add_records(out, columns, indexes, guesses, position)
        elif any(is_block(messages[place]) for place in misfits):
            self._add_runs(out, indexes, messages, position)
        else:
            records: dict[int, Any] = dict(enumerate(guesses))
            for place in unsure:
                records[place] = self._open(out, indexes[place], messages[place])
                if records[place] is None:
                    del records[place]
            kept, bare = [indexes[place] for place in records], list(records.values())
            is_decoded = len(records) == len(messages) - len(misfits) and records.keys().isdisjoint(misfits)
            if is_decoded and all(records[place] == guesses[place] for place in unsure if place in records):
                self._add_records(out, columns, kept, bare, position)
            else:
                self._add_bare(out, kept, bare, position)

    def _open(self, out: Decoded, index: int, message: bytes | None) -> bytes | None:
        try:
            return self._opener.open(message)
        except Refused as refused:
            out.rejects.append(refused.at(index))
        except PassedOver as passed:
            out.passed_kinds[passed.kind] += 1
        return None

    def _add_bare(self, out: Decoded, indexes: list[int], messages: list[bytes], position: Position) -> None:
        columns, misfits = self._shaped.decode(messages)
        if not misfits:
            self._add_records(out, columns, indexes, messages, position)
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
                    self._add_block(out, block or b"", index, position(index))
                except Refused as refused:
                    out.rejects.append(refused.at(index))

    def _mend_or_reject(self, out: Decoded, messages: dict[int, Any], misfits: list[int]) -> None:
        """Removes the faulty messages, rewrites the other misfits as strict JSON, and learns their shapes."""
        for index in misfits:
            try:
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
        names = self._note(out, columns, len(indexes), kept)
        originals = objects(messages)[kept]
        originals[batch.is_labelled()] = None
        if len(batch):
            out.batches.append(replace(batch, originals=originals))
            out.indexes.append(np.asarray(indexes)[kept])
            out.names.append(names)

    def _add_block(self, out: Decoded, message: bytes, index: int, position: str) -> None:
        columns, count = read_block(message, self._fields)
        # A dead letter holds the whole message, so a block is taken whole or not at all.
        for row, refused in _faults(columns, self._fields).items():
            raise Refused(refused.cause, f"row {row}: {refused.detail}")
        batch, kept = build_batch(columns, count, self._fields, lambda row: f"{position}:{row}")
        names = self._note(out, columns, count, kept)
        if len(batch):
            out.batches.append(batch)
            out.indexes.append(np.full(len(batch), index))
            out.names.append(names)

    def _note(self, out: Decoded, columns: Columns, count: int, kept: np.ndarray) -> tuple[str, ...]:
        """Counts the rows that were not kept, and returns the fields of those that were."""
        roles = assign_roles(tuple(columns), self._fields)
        if roles.format is not PLAIN:
            self.formats.add(roles.format.name)
        if len(kept) == count or (kinds := other_kinds(columns, count, roles)) is None:
            return tuple(columns)
        out.passed_kinds.update(filter(None, kinds.tolist()))
        return tuple(name for name, column in columns.items() if is_present(column[kept]).any())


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
