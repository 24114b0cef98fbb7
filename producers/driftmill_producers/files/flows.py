"""Keeps a file's flows, and counts the other events among them, as a worker does on a topic."""

from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np

from driftmill.config import Fields
from driftmill.records.columns import table_columns
from driftmill.records.formats import ALL_ZEEK_LOGS, ZEEK_KINDS
from driftmill.records.other_events import other_kinds, telling_fields
from driftmill.records.roles import assign_roles
from driftmill.rows import is_present
from driftmill_producers.files.reading import Block


def for_other_logs(first: Block, fields: Fields) -> Fields:
    """A file that starts with Zeek's other logs alone, such as dns.log, was opened for their sake."""
    kinds = _kinds(first, fields) if fields.format in ("auto", "zeek") else None
    if kinds is not None and (found := set(kinds.tolist())) <= ZEEK_KINDS.keys():
        return msgspec.structs.replace(fields, format=found.pop() if len(found) == 1 else ALL_ZEEK_LOGS)
    return fields


def only_flows(blocks: Iterator[Block], fields: Fields, passed_over: Counter[str]) -> Iterator[Block]:
    for block in blocks:
        if (kinds := _kinds(block, fields)) is None:
            yield block
            continue
        is_other = is_present(kinds)
        passed_over.update(kinds[is_other].tolist())
        if not is_other.all():
            flows = block.keep(~is_other)
            filled = [
                name for name in flows.table.column_names if flows.table[name].null_count < len(flows.table)
            ]
            yield Block(flows.table.select(filled), flows.lines)


def _kinds(block: Block, fields: Fields) -> np.ndarray | None:
    names = tuple(block.table.column_names)
    roles = assign_roles(names, fields)
    return other_kinds(
        table_columns(block.table.select(telling_fields(names, roles))), len(block.table), roles
    )
