"""Tells a format's flows from the other events that its exporter writes among them."""

import functools
from collections.abc import Iterable

import numpy as np

from driftmill.records import cells
from driftmill.records.formats import ALL_ZEEK_LOGS, PLAIN, ZEEK_KINDS, Names, key
from driftmill.records.roles import Roles
from driftmill.rows import is_present

_key = functools.lru_cache(maxsize=8192)(key)
_NONE = np.array(None)
_ZEEK_CONNECTION = (
    *("conn_state", "history", "missed_bytes"),
    *(f"{side}_{what}" for side in ("orig", "resp") for what in ("pkts", "bytes", "ip_bytes")),
)
_ZEEK_SHARED = ("ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "service")
_PMACCT_MARKERS = ("purge_init", "purge_close")


def telling_fields(names: Names, roles: Roles) -> list[str]:
    """Those that `other_kinds` may need, for a caller to whom each column costs time."""
    if roles.format.name.startswith("zeek"):
        return list(names)
    return _spelled(names, (roles.format.only or ())[:1] or ("event_type", "writer_id"))


def shows_connections(names: Iterable[str]) -> bool:
    """Whether any of these fields is one that only Zeek's conn log has."""
    return bool(_spelled(names, _ZEEK_CONNECTION))


def other_kinds(columns: dict[str, np.ndarray], count: int, roles: Roles) -> np.ndarray | None:
    """The kind of each row that is passed over, and None for the others. None if no row is."""
    known, kinds = roles.format, None
    if known.name.startswith("zeek") and known.name != ALL_ZEEK_LOGS:
        kinds = _zeek_logs(columns, count, roles)
        kinds[kinds == ("zeek-conn" if known.name == "zeek" else known.name)] = None
    elif known.only:
        field, wanted = known.only
        for name in _spelled(columns, (field,))[:1]:
            values = cells.as_categories(columns[name])
            # A kind becomes a metric's label, so it is never a record's own text.
            kinds = np.where((values == wanted) | np.equal(values, _NONE), _NONE, f"{known.name}-other")
            for value in known.other_events:
                kinds[values == value] = f"{known.name}-{value.lower()}"
    elif known.name in ("pmacct", PLAIN.name) and "writer_id" in columns and "event_type" in columns:
        # Alone, a marker has too few fields to show its format.
        values = cells.as_categories(columns["event_type"])
        kinds = np.where([value in _PMACCT_MARKERS for value in values], "pmacct-marker", _NONE)
    return kinds if kinds is not None and is_present(kinds).any() else None


def _zeek_logs(columns: dict[str, np.ndarray], count: int, roles: Roles) -> np.ndarray:
    """Zeek's JSON does not name its log, so a row's fields must."""

    def has_any(names: list[str]) -> np.ndarray:
        found = np.zeros(count, bool)
        for name in names:
            if not found.all():
                found |= is_present(columns[name])
        return found

    def has(spellings: Names) -> np.ndarray:
        return has_any(_spelled(columns, spellings))

    kinds, unsure = np.empty(count, object), ~has(_ZEEK_CONNECTION)
    kinds.fill("zeek-conn")
    if unsure.any():
        shared = {*_spelled(columns, _ZEEK_SHARED), *roles.label_columns, *roles.ids}
        has_more = has_any([name for name in columns if name not in shared])
        kinds[unsure & has(("ts",)) & has(("uid",)) & has_more & ~has(("duration",))] = "zeek-other"
        for kind, telling in reversed(ZEEK_KINDS.items()):
            kinds[unsure & has(telling)] = kind
    return kinds


def _spelled(names: Iterable[str], spellings: Names) -> list[str]:
    """Unlike `Roles.find`, it finds a field that the user ignores: that still tells a row's kind."""
    keys = set(map(_key, spellings))
    return [name for name in names if _key(name) in keys]
