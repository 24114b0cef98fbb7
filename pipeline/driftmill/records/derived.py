"""Features that a flow's fields imply: its duration, its rates and the classes of its ports."""

import numpy as np

from driftmill.records import cells
from driftmill.records.formats import Names
from driftmill.records.roles import Roles
from driftmill.rows import objects

_WELL_KNOWN_PORTS = 1024
_FIRST_DYNAMIC_PORT = 49152
_PORT_CLASSES = objects([*map(str, range(_WELL_KNOWN_PORTS)), "registered", "dynamic", None])


def derive(columns: dict[str, np.ndarray], roles: Roles) -> dict[str, np.ndarray]:
    """Numbers as float64, and categories as objects. A ratio over zero is missing."""
    known = roles.format
    derived = {f"{name}_class": _port_class(columns[name]) for name in roles.find(known.ports)}

    with np.errstate(all="ignore"):
        duration, size, packets = (
            total(columns, roles, spellings) for spellings in (known.duration, known.bytes, known.packets)
        )
        if duration is not None:
            duration = duration * known.duration_unit
        starts, ends = roles.find(known.start), roles.find(known.end)
        if starts and ends:
            seconds = cells.as_seconds(columns[ends[0]]) - cells.as_seconds(columns[starts[0]])
            # A float64 Unix time is no finer than this.
            derived["duration"] = duration = seconds.round(6)
        for name, amount, unit in [
            ("bytes_per_second", size, duration),
            ("packets_per_second", packets, duration),
            ("bytes_per_packet", size, packets),
        ]:
            if amount is not None and unit is not None:
                derived[name] = amount / unit
    return derived


def total(columns: dict[str, np.ndarray], roles: Roles, spellings: Names) -> np.ndarray | None:
    parts = np.array([cells.as_numbers(columns[name]) for name in roles.find(spellings)])
    return np.where(np.isnan(parts).all(axis=0), np.nan, np.nansum(parts, axis=0)) if len(parts) else None


def _port_class(column: np.ndarray) -> np.ndarray:
    """A well-known port is a class of its own."""
    port = cells.as_numbers(column)
    place = np.where(port < _WELL_KNOWN_PORTS, port, _WELL_KNOWN_PORTS + (port >= _FIRST_DYNAMIC_PORT))
    return _PORT_CLASSES[np.where(port >= 0, place, -1).astype(np.intp)]
