"""Files whose values have types of their own: JSON Lines, Protobuf and Parquet."""

from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow.parquet

from driftmill import limits
from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.columns import table_columns
from driftmill.records.json_objects import dense_runs
from driftmill.records.opening import Opener
from driftmill.records.rejects import PassedOver, Refused
from driftmill.rows import objects
from driftmill_producers.files.lines import Lines
from driftmill_producers.files.reading import Block, Reading, Rejects, to_table

_PARQUET_CELLS = 256 * 1024
_PROTOBUF_MESSAGES = 1000

Messages = list[tuple[int, bytes]]
"""Each after the number of its line."""


def read_json_lines(lines: Lines, opener: Opener, fields: Fields, rejects: Rejects) -> Reading:
    def groups() -> Iterator[Messages]:
        while text := lines.peek():
            messages = [
                (number, line.encode()) for number, line in enumerate(text, lines.number) if line.strip()
            ]
            lines.skip(len(text))
            yield messages

    notes: list[str] = []
    return Reading("jsonl", _blocks(groups(), opener, fields, rejects, notes), notes=notes)


def read_protobuf(stream: BinaryIO, opener: Opener, fields: Fields, rejects: Rejects) -> Reading:
    """Messages end to end, each after its length. A message's number stands for its line."""

    def groups() -> Iterator[Messages]:
        numbered = enumerate(_delimited(stream, has_newlines=fields.format == "goflow2"), 1)
        while messages := list(islice(numbered, _PROTOBUF_MESSAGES)):
            yield messages

    notes: list[str] = []
    return Reading("protobuf", _blocks(groups(), opener, fields, rejects, notes), notes=notes)


def _delimited(stream: BinaryIO, has_newlines: bool) -> Iterator[bytes]:
    from driftmill.records.protobuf import read_varint

    while prefix := stream.read(1):
        # goflow2 writes a newline after each flow, and no flow is as short as that byte would say.
        if has_newlines and prefix == b"\n":
            continue
        while prefix[-1] >= 0x80 and len(prefix) < 5 and (more := stream.read(1)):
            prefix += more
        length = read_varint(prefix)[0]
        if not 0 <= length <= limits.RECORD_BYTES or len(body := stream.read(length)) < length:
            raise UserError("it is cut short, or is not Protobuf messages that each follow their length")
        yield prefix + body


def _blocks(
    groups: Iterator[Messages], opener: Opener, fields: Fields, rejects: Rejects, notes: list[str]
) -> Iterator[Block]:
    """By the worker's own code, so that a line is unwrapped or rejected just where a message would be."""
    for messages in groups:
        records, numbers = [], []
        for number, message in messages:
            try:
                records.append(opener.flat_record(message))
            except Refused as refused:
                rejects.add(number, f"{refused.cause}: {refused.detail}")
            except PassedOver as passed:
                rejects.passed_over[passed.kind] += 1
            else:
                numbers.append(number)
        notes += [note for note in opener.envelopes.notes() if note not in notes]
        for part in dense_runs(records):
            run = records[part]
            # A table with no columns would have no rows either.
            names = list(dict.fromkeys(name for record in run for name in record)) or [fields.id]
            # Any field may turn out to be the label, so every value keeps its JSON type.
            columns = {name: objects([record.get(name) for record in run]) for name in names}
            yield Block(to_table(columns), np.array(numbers[part]))


def read_parquet(stream: BinaryIO) -> Reading:
    return Reading("parquet", _parquet_blocks(stream))


def _parquet_blocks(stream: BinaryIO) -> Iterator[Block]:
    file = pyarrow.parquet.ParquetFile(stream, buffer_size=64 * 1024, pre_buffer=False)
    width = file.metadata.num_columns
    if width > limits.COLUMNS:
        raise UserError(f"it has {width} columns; the limit is {limits.COLUMNS}")
    row = 1
    for batch in file.iter_batches(min(4096, _PARQUET_CELLS // max(width, 1)), use_threads=False):
        columns = table_columns(pyarrow.table(batch))
        if max(map(len, columns), default=0) > limits.NAME_LENGTH:
            raise UserError(f"a column's name is longer than {limits.NAME_LENGTH} characters")
        yield Block(to_table(columns), row + np.arange(len(batch)))
        row += len(batch)
