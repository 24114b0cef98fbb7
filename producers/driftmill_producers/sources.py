"""A file or a named data set as a stream of records, read the same way by every command."""

import unicodedata
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftmill import limits
from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.columns import build_batch, table_columns
from driftmill.records.derived import derive
from driftmill.records.formats import ALL_ZEEK_LOGS, PLAIN, ZEEK_KINDS, find_format, key
from driftmill.records.roles import Role, Roles, assign_roles, covered, named
from driftmill.rows import Batch
from driftmill_producers.files.flows import for_other_logs, only_flows
from driftmill_producers.files.label_choice import choose_label, list_names
from driftmill_producers.files.opening import open_file
from driftmill_producers.files.reading import Block, Dialect, Reading, Rejects
from driftmill_producers.files.shuffle import shuffled
from driftmill_producers.files.spelled_numbers import Numbers

STANDARD_INPUT = "-"
_SAMPLE_ROWS = 1000
_COMMA_NOTE = "the decimal mark is a comma"
_NO_LABEL = ("", "?", "NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "<null>", "\\N")
"""In a text table. "-" and "none" are left out, as they name classes in real data."""


def open_source(
    name: str,
    fields: Fields,
    label: str | None = None,
    *,
    shuffle: int | None = None,
    limit: int | None = None,
    dialect: Dialect | None = None,
    label_is_number: bool = False,
) -> "Source":
    """`name` is a path, "-" or a data set's name. `label` is a column's name or position, or "none"."""
    find_format((), fields.format)
    return Source(name, _locate(name), fields, label, shuffle, limit, dialect or Dialect(), label_is_number)


def _locate(name: str) -> Path | None:
    if name == STANDARD_INPUT:
        return None
    path = Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return path
    from driftmill_producers.datasets import dataset_names, dataset_path

    if name in dataset_names():
        return dataset_path(name)
    if path.is_dir():
        raise UserError(f"{name} is a folder, not a file")
    raise UserError(f"there is no file or data set {name!r}; `driftmill datasets` lists the data sets")


class Source:
    """Opening reads the top of the file. The counts describe the latest pass, as far as it has come."""

    file_type: str
    format: str
    """The flow format's name or, where there is none, the file type."""
    names: tuple[str, ...]
    """The columns at the top of the file."""
    label: str | None
    label_reason: str
    guessed_from: tuple[str, ...]
    """The columns, if the label was taken only for being the last of them."""
    label_columns: tuple[str, ...]
    """The label and every column that gives it away."""
    time_field: str | None
    """Read it with `driftmill.records.cells.as_seconds`."""
    notes: list[str]
    rejects: Rejects
    places: np.ndarray | None = None
    """If the rows are shuffled, where those of the latest table stood before."""

    def __init__(
        self,
        name: str,
        path: Path | None,
        fields: Fields,
        label: str | None,
        shuffle: int | None,
        limit: int | None,
        dialect: Dialect,
        label_is_number: bool = False,
    ) -> None:
        self._label_is_number = label_is_number
        self.name, self.path = name, path
        self.fields = self._given_fields = fields
        self._wanted_label, self._shuffle, self._limit, self._dialect = label, shuffle, limit, dialect
        self._opened: Generator[pa.Table, None, None] | None = self._open()

    @property
    def can_repeat(self) -> bool:
        return self.path is not None and self.path.is_file()

    @property
    def is_shuffled(self) -> bool:
        return self._shuffle is not None

    @property
    def rejected(self) -> int:
        return self.rejects.count

    @property
    def passed_kinds(self) -> Counter[str]:
        return self.rejects.passed_over

    @property
    def passed_over(self) -> int:
        return self.passed_kinds.total()

    @property
    def first_rejects(self) -> list[dict[str, int | str]]:
        return [{"line": line, "cause": cause} for line, cause in self.rejects.first]

    def tables(self) -> Iterator[pa.Table]:
        """Whole records, none empty, from the top. Null is missing; labels and ids from text stay text."""
        if self._opened is None and not self.can_repeat:
            raise UserError(f"{self.path or 'standard input'} can be read only once; save it to a file first")
        opened, self._opened = self._opened or self._open(), None
        with closing(opened):
            room = self._limit
            if self._shuffle is not None:
                for table, places in shuffled(opened, self._shuffle, room):
                    self.places = places
                    yield table
                return
            for table in opened:
                if room is not None and len(table) >= room:
                    yield from [table.slice(0, room)] if room else []
                    return
                room = None if room is None else room - len(table)
                yield table

    def batches(self) -> Iterator[Batch]:
        """A row with no id of its own has its number in the stream, from 0."""
        row = 0
        for table in self.tables():
            yield self.to_batch(table, row)
            row += len(table)

    def named_batches(self) -> Iterator[tuple[list[str], Batch]]:
        """Each batch after the names of all its records' fields, features or not."""
        return ((table.column_names, self.to_batch(table)) for table in self.tables())

    def to_batch(self, table: pa.Table, first_row: int = 0) -> Batch:
        columns = table_columns(table)
        # The format's own label must not stand in where the chosen one is missing.
        chosen = named(self.label, tuple(columns)) if self.label else []
        for name in assign_roles(tuple(columns), self.fields).labels:
            if name not in chosen:
                del columns[name]
        batch = build_batch(columns, len(table), self.fields, first_row.__add__)[0]
        # In a random order, an earlier row may lie in the future.
        return replace(batch, times=None) if self.is_shuffled else batch

    def check_column(self, name: str) -> None:
        """Refuses a mistyped name. In JSON Lines any field may yet appear."""
        if self.file_type == "jsonl" or covered((name,), self.names):
            return
        blank = dict.fromkeys(self.names, np.empty(0))
        if not covered((name,), tuple(derive(blank, assign_roles(self.names, self.fields)))):
            raise UserError(f"there is no column {name!r}; there are {list_names(self.names)}")

    def _open(self) -> Generator[pa.Table, None, None]:
        tables = self._read()
        next(tables)
        return tables

    def _read(self) -> Generator[pa.Table, None, None]:
        """Yields once, with nothing, when the top of the file has been examined."""
        self.rejects = Rejects()
        # The label may stand beside a wrapped record, or be named by its place in the envelope.
        unwrapping = msgspec.structs.replace(
            self._given_fields, label=self._wanted_label or self._given_fields.label
        )
        with open_file(self.path, unwrapping, self._dialect, self.rejects) as reading:
            sample, blocks = [], self._flows(reading)
            for block in blocks:
                sample.append(block)
                if sum(len(block.table) for block in sample) >= _SAMPLE_ROWS or len(sample) >= 8:
                    break
            self._examine(reading, [block.table.slice(0, 4 * _SAMPLE_ROWS) for block in sample])
            yield None
            numbers = Numbers(self._dialect.decimal)
            for block in chain(sample, blocks):
                roles = assign_roles(tuple(block.table.column_names), self.fields)
                if self.label is None and self._wanted_label is None and roles.labels:
                    self.label, self.label_reason = roles.labels[0], "by its name"
                block = self._sound_rows(block, roles)
                if len(block.table):
                    table = (
                        _typed(block, roles, self.fields, reading, numbers, self._label_is_number)
                        if reading.is_text
                        else block.table
                    )
                    if numbers.has_commas and _COMMA_NOTE not in self.notes:
                        self.notes.append(_COMMA_NOTE)
                    yield _fill_detailed_label(table, roles)

    def _flows(self, reading: Reading) -> Iterator[Block]:
        for first in reading.blocks:
            self._given_fields = fields = for_other_logs(first, self._given_fields)
            if fields.format in (*ZEEK_KINDS, ALL_ZEEK_LOGS):
                reading.notes.append(f'a worker reads such rows with `fields.format = "{fields.format}"`')
            yield from only_flows(chain([first], reading.blocks), fields, self.passed_kinds)

    def _examine(self, reading: Reading, sample: list[pa.Table]) -> None:
        if not sample:
            why = [f"; line {line}: {cause}" for line, cause in self.rejects.first[:1]]
            why += [f"; {count:,} passed over as {kind}" for kind, count in self.passed_kinds.most_common(3)]
            why += ["; --format chooses another log"] if self.passed_kinds.keys() & ZEEK_KINDS else []
            raise UserError(f"it has no rows{''.join(why)}")
        self.names = tuple(dict.fromkeys(name for table in sample for name in table.column_names))
        choice = choose_label(self._wanted_label, self._given_fields, reading, sample, self._label_is_number)
        self.label, self.label_reason = choice.name, choice.reason
        self.guessed_from = self.names if choice.is_guess else ()
        self.fields = msgspec.structs.replace(
            self._given_fields, label=self.label or self._given_fields.label
        )
        roles = assign_roles(self.names, self.fields)
        if self.label and not roles.labels:
            raise UserError(
                f"in {roles.format.name}, {self.label!r} is a tag; --format plain makes it a label"
            )
        self.file_type, self.notes = reading.file_type, reading.notes
        self.format = reading.file_type if roles.format is PLAIN else roles.format.name
        self.label_columns = tuple(dict.fromkeys([*roles.label_columns, *_inside(self.label, self.names)]))
        self.time_field = roles.time

    def _sound_rows(self, block: Block, roles: Roles) -> Block:
        """Without the rows that the worker would refuse."""
        for name in (*roles.labels[:1], *roles.ids):
            if block.table[name].type == pa.string():
                fits = pc.utf8_length(block.table[name]).fill_null(0).to_numpy() <= limits.NAME_LENGTH
                for line in block.lines[~fits]:
                    self.rejects.add(line, f"{name} is longer than {limits.NAME_LENGTH} characters")
                block = block.keep(fits)
        return block


def _inside(label: str | None, names: tuple[str, ...]) -> list[str]:
    return sorted(covered((label,), names)) if label else []


def _fill_detailed_label(table: pa.Table, roles: Roles) -> pa.Table:
    """A format's second label is often blank for harmless flows. They take the class of its first."""
    if len(roles.labels) < 2 or key(roles.labels[0]) not in map(key, roles.format.other_labels):
        return table
    name, blanks = roles.labels[0], ("", *roles.format.no_label)
    filled = pc.coalesce(*(_text(table[label].cast(pa.string()), blanks) for label in roles.labels))
    return table.set_column(table.column_names.index(name), name, filled)


def _typed(
    block: Block, roles: Roles, fields: Fields, reading: Reading, numbers: Numbers, label_is_number: bool
) -> pa.Table:
    """A text table with its numbers read. What names a thing, rather than measures it, stays text."""
    names = block.table.column_names
    columns = {
        name: _text(block.table[name], (*_NO_LABEL, *roles.format.no_label)) for name in roles.label_columns
    }
    columns |= {name: _text(block.table[name], ("", "-")) for name in roles.ids}
    verbatim = covered(fields.entities + fields.text, tuple(names)).difference(columns)
    columns |= {name: _text(block.table[name], ("",)) for name in verbatim}
    for name in reading.nominal:
        if name not in columns and roles.of[name] is not Role.NUMBER:
            # The mark keeps a declared category from being taken for a number, here or on a topic.
            columns[name] = pc.replace_substring_regex(
                _text(block.table[name], ("?",)), r"^([-+.]?\d)", r"#\1"
            )
    amounts = roles.labels[:1] if label_is_number else ()
    columns |= numbers.read(block, [name for name in names if name not in columns or name in amounts])
    return pa.table([columns[name] for name in names], names=names)


def _text(column: pa.ChunkedArray, blanks: tuple[str, ...]) -> pa.ChunkedArray:
    column = pc.utf8_trim_whitespace(column)
    if not pc.all(pc.string_is_ascii(column)).as_py():
        column = pa.chunked_array([[unicodedata.normalize("NFC", text) for text in column.to_pylist()]])
    return pc.if_else(pc.is_in(column, pa.array(blanks)), None, column)
