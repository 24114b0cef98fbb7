"""Reads what travels beside a row's features: its event time, its entities and the fields to carry."""

from typing import Any

import numpy as np

from driftmill.config import Fields
from driftmill.records import cells
from driftmill.records.derived import total
from driftmill.records.formats import PLAIN
from driftmill.records.roles import Roles, covered, named
from driftmill.rows import Rows


def beside(columns: dict[str, np.ndarray], count: int, roles: Roles, fields: Fields) -> dict[str, Any]:
    """Arguments for `Batch`: only those that `fields` asks for."""
    parts: dict[str, Any] = {}
    wants_entities = fields.find_entities or fields.names_context
    if wants_entities or fields.find_time:
        parts["times"] = _times(columns, roles, fields)
    if wants_entities and roles.entities:
        # Context never sees a label, whatever is named as an entity.
        found = [name in columns and name not in roles.label_columns for name in roles.entities]
        names = [
            cells.as_names(columns[name]) if is_found else np.full(count, None)
            for name, is_found in zip(roles.entities, found, strict=True)
        ]
        parts["entities"], parts["entity_names"] = np.stack(names, axis=1), fields.entities or roles.entities
        parts["flows"] = _flows(columns, count, roles)
    if fields.carry:
        parts["carried"] = _carried(columns, count, fields)
    return parts


def _times(columns: dict[str, np.ndarray], roles: Roles, fields: Fields) -> np.ndarray | None:
    # A flow's start keeps the rhythm of the traffic, where its export has that of the sensor.
    name = roles.time if fields.time else next(iter(roles.find(roles.format.start)), roles.time)
    if name is None or name in roles.label_columns:
        return None
    times = cells.as_seconds(columns[name])
    is_surely_time = fields.time or roles.entities
    times[~np.isfinite(times) | (times < (0 if is_surely_time else cells.EARLIEST_EPOCH))] = np.nan
    return times


def _flows(columns: dict[str, np.ndarray], count: int, roles: Roles) -> np.ndarray | None:
    known = roles.format
    ports, sizes = roles.find(known.target_port + PLAIN.target_port), total(columns, roles, known.bytes)
    if not ports and sizes is None:
        return None
    flows = np.full((count, 3), np.nan)
    for name in ports[:1]:
        flows[:, 0] = cells.as_numbers(columns[name])
    if sizes is not None:
        flows[:, 1] = sizes
    for name in roles.find(known.replies)[:1]:
        flows[:, 2] = 1 - np.sign(cells.as_numbers(columns[name]))
    for name in roles.find(known.state)[:1]:
        states, places = cells.distinct(cells.as_categories(columns[name]))
        failed = np.array([np.nan if state is None else state in known.failed_states for state in states])
        flows[:, 2] = np.fmax(flows[:, 2], failed[places])
    flows[np.isinf(flows)] = np.nan
    return flows


def _carried(columns: dict[str, np.ndarray], count: int, fields: Fields) -> Rows:
    """An object is carried as the fields inside it."""
    carried, names = {}, tuple(columns)
    for wanted in fields.carry:
        if same := named(wanted, names):
            carried[wanted] = cells.own_values(columns[same[0]])
        else:
            inside = {name: cells.own_values(columns[name]) for name in sorted(covered((wanted,), names))}
            carried |= inside or {wanted: np.full(count, None)}
    return Rows((), np.empty((count, 0)), tuple(carried), np.stack(list(carried.values()), axis=1))
