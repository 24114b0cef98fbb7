"""Gives each field its role, from its name alone: by the user's word, else the format's, else by default."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase

from driftmill.config import Fields
from driftmill.records.formats import PLAIN, Format, Names, find_format, key

_TIME_NAME = re.compile(
    r".*timestamp(utc|[mun]?s)?|datetime|(unix|epoch)(time|[mun]?s)"
    r"|(created|updated|modified|received|recorded|started|ended)(at|on)"
    r"|(event|creation|received|ingest|ingestion|log)(time|date|ts)"
)
_MAYBE_TIME_NAME = re.compile(r"(start|end|first|last)?(time|date|ts|epoch|seen)(utc|[mun]?s)?|start|end")
_IDENTIFIER_NAME = re.compile(
    r"id|uid|uuid|guid|unnamed0|indexlevel0|rownames?|row(number|num)"
    r"|(row|record|flow|request|session|transaction|trace|span|message|correlation|community)id"
    r"|(src|dst|dest|source|destination|client|server|remote|local)(ip|ipv[46]|mac)?(ip|mac|addr|address)"
)


class Role(Enum):
    BY_VALUE = auto()
    NUMBER = auto()
    CATEGORY = auto()
    TEXT = auto()
    MAYBE_TIME = auto()
    """Read by value, except that a number as large as a Unix time is missing."""
    IGNORED = auto()


@dataclass(frozen=True)
class Roles:
    format: Format
    ids: Names
    """The first of these that a row has is its id. So too with `labels`."""
    labels: Names
    label_columns: Names
    """Every field that is the label or gives it away."""
    time: str | None
    entities: Names
    """The actor first. One that the user named is listed even where these records lack it."""
    of: dict[str, Role]
    by_key: dict[str, str]
    """Fields from which features may be derived."""

    def find(self, spellings: Iterable[str]) -> list[str]:
        return [self.by_key[known] for known in map(_key, spellings) if known in self.by_key]


_key = functools.lru_cache(maxsize=8192)(key)


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def named(wanted: str, names: Names) -> list[str]:
    """The field of that very name, then those that differ only in letter case or outer spaces."""
    exact, folded = [wanted] if wanted in names else [], fold(wanted)
    # Case is all that tells apart such names as y and Y.
    if exact and len(wanted) == 1:
        return exact
    return exact + [name for name in names if name != wanted and fold(name) == folded]


def covered(choices: Names, names: Names) -> set[str]:
    """The fields that a user's list names. An object's name covers all that it holds."""
    inside = tuple(f"{choice}." for choice in choices)
    direct = {name for choice in choices for name in named(choice, names)}
    return direct | {name for name in names if name.startswith(inside)}


@functools.lru_cache(maxsize=64)
def assign_roles(names: Names, fields: Fields) -> Roles:
    known = find_format(names, fields.format)
    keys = {name: _key(name) for name in names}

    def spelled(spellings: Names) -> list[str]:
        return [name for wanted in map(_key, spellings) for name in names if keys[name] == wanted]

    declared = {
        name: role
        for role, choices in [
            (Role.NUMBER, fields.numbers),
            (Role.CATEGORY, fields.categories),
            (Role.TEXT, fields.text),
            (Role.IGNORED, fields.ignore),
        ]
        for name in covered(choices, names)
    }
    labels = (
        [] if fields.label in known.tags and fields.label == Fields().label else named(fields.label, names)
    )
    if known is not PLAIN:
        labels += [name for name in spelled(known.labels) if name not in declared]
    giveaways = spelled(known.labels + known.other_labels + PLAIN.other_labels)
    label_columns = tuple(dict.fromkeys(labels + [name for name in giveaways if name not in declared]))
    ids = [name for name in named(fields.id, names) + spelled(known.id) if name not in labels]
    # A label that is an object or a list arrives as the fields inside it.
    withheld = {*label_columns, *covered((fields.label,), names)}
    given_time = named(fields.time, names) if fields.time else []
    given_entities = [next(iter(named(wanted, names)), wanted) for wanted in fields.entities]
    naming = {*ids, *given_time, *given_entities}
    roles = {
        name: Role.IGNORED
        if name in withheld
        else declared.get(name) or (Role.IGNORED if name in naming else _default_role(keys[name], known.name))
        for name in names
    }
    times = spelled(known.time) + [
        name for pattern in (_TIME_NAME, _MAYBE_TIME_NAME) for name in names if pattern.fullmatch(keys[name])
    ]
    ends = spelled(known.source + PLAIN.source)[:1] + spelled(known.target + PLAIN.target)[:1]
    usable = [name for name in names if name not in withheld and declared.get(name) is not Role.IGNORED]
    return Roles(
        format=known,
        ids=tuple(dict.fromkeys(ids)),
        labels=tuple(dict.fromkeys(labels)),
        label_columns=label_columns,
        time=next(iter(given_time if fields.time else times), None),
        entities=tuple(given_entities or (ends if len(ends) == 2 else ())),
        of=roles,
        by_key={keys[name]: name for name in reversed(usable)},
    )


@functools.lru_cache(maxsize=8192)
def _default_role(name_key: str, format_name: str) -> Role:
    known = find_format((), format_name)
    if name_key in map(_key, known.categories):
        return Role.CATEGORY
    ignored = (*known.ignore, *known.time, *known.start, *known.end, *(known.only or ())[:1])
    if any(fnmatchcase(name_key, _key(pattern)) for pattern in ignored):
        return Role.IGNORED
    if _TIME_NAME.fullmatch(name_key) or _IDENTIFIER_NAME.fullmatch(name_key):
        return Role.IGNORED
    return Role.MAYBE_TIME if _MAYBE_TIME_NAME.fullmatch(name_key) else Role.BY_VALUE
