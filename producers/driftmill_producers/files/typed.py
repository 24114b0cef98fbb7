"""Files whose values have types of their own: JSON Lines and Parquet."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow.parquet

from driftmill import limits
from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.columns import table_columns
from driftmill.records.json_objects import dense_runs, flatten, parse_object
from driftmill.records.rejects import Refused
from driftmill.rows import objects
from driftmill_producers.files.lines import Lines
from driftmill_producers.files.reading import Block, Reading, Rejects, to_table

_PARQUET_CELLS = 256 * 1024


def read_json_lines(lines: Lines, fields: Fields, rejects: Rejects) -> Reading:
    return Reading("jsonl", _json_blocks(lines, fields, rejects))


def _json_blocks(lines: Lines, fields: Fields, rejects: Rejects) -> Iterator[Block]:
    """By the worker's own parser, so that a line is rejected just where a message would be."""
    while text := lines.peek():
        records, numbers = [], []
        for number, line in enumerate(text, lines.number):
            if not line.strip():
                continue
            try:
                records.append(flatten(parse_object(line.encode())[0], fields))
            except Refused as refused:
                rejects.add(number, f"{refused.cause}: {refused.detail}")
            else:
                numbers.append(number)
        lines.skip(len(text))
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
