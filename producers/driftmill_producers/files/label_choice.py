"""Chooses a file's label column, and says why."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.cells import read_cell
from driftmill.records.formats import PLAIN
from driftmill.records.roles import Role, assign_roles, fold, named
from driftmill_producers.files.delimited import is_number
from driftmill_producers.files.reading import Reading

LABEL_NAMES = ("class", "label", "target")
NO_LABEL = "none"
FIRST_UNNAMED = "column1"
_MOST_GUESSED_CLASSES = 100
_NAMES_LISTED = 12


@dataclass(frozen=True)
class LabelChoice:
    name: str | None
    reason: str
    is_guess: bool = False


def choose_label(
    wanted: str | None, fields: Fields, reading: Reading, sample: list[pa.Table], is_amount: bool = False
) -> LabelChoice:
    names = tuple(dict.fromkeys(name for table in sample for name in table.column_names))
    if wanted is not None:
        return _as_asked(wanted, names)
    roles = assign_roles(names, fields)
    if fields.label != Fields().label and named(fields.label, names):
        return LabelChoice(roles.labels[0], "as configured")
    if reading.label:
        return LabelChoice(reading.label, "as the file declares")
    if roles.format is not PLAIN and roles.labels:
        return LabelChoice(roles.labels[0], f"as the {roles.format.name} format has it")
    candidates = [name for name in reversed(names) if fold(name) in LABEL_NAMES and name not in fields.ignore]
    candidates = [name for name in candidates if name not in roles.format.tags]
    typed = (*fields.categories, *fields.numbers, *fields.text)
    untyped = [name for name in candidates if name not in typed]
    called = {fold(name): name for name in untyped or candidates}
    if len(called) > 1:
        raise _ambiguous(list(called.values())[::-1])
    for name in called.values():
        return LabelChoice(name, "by its name")
    if roles.format is PLAIN:
        features = [name for name in names if roles.of[name] is Role.BY_VALUE]
        if is_amount and (last := _last_filled(names, sample)) in features and features[1:]:
            return LabelChoice(last, "the last column")
        if not is_amount and (last := _last_column(names, features, sample)):
            return LabelChoice(last, "the last column, which looks like one", is_guess=True)
    return LabelChoice(None, "no column looks like one")


def _as_asked(wanted: str, names: tuple[str, ...]) -> LabelChoice:
    for name in named(wanted, names):
        return LabelChoice(name, "as asked")
    if wanted == NO_LABEL:
        return LabelChoice(None, "as asked")
    if re.fullmatch(r"-?[0-9]{1,9}", wanted):
        if not 0 < abs(position := int(wanted)) <= len(names):
            raise UserError(f"--label {wanted}: positions run from 1 to {len(names)}, or back from -1")
        return LabelChoice(names[position - (position > 0)], "as asked")
    raise UserError(f"--label: there is no column {wanted!r}; there are {list_names(names)}")


def list_names(names: Sequence[str]) -> str:
    half = _NAMES_LISTED // 2
    return ", ".join(names if len(names) <= _NAMES_LISTED else [*names[:half], "...", *names[-half:]])


def _last_filled(names: tuple[str, ...], sample: list[pa.Table]) -> str | None:
    # A separator at the end of each line makes a last column with nothing in it.
    return next((name for name in reversed(names) if _values(name, sample)), None)


def _last_column(names: tuple[str, ...], features: list[str], sample: list[pa.Table]) -> str | None:
    last = _last_filled(names, sample)
    if last not in features or len(features) < 2 or not _looks_like_classes(_values(last, sample)):
        return None
    if features[0] != FIRST_UNNAMED:
        return last
    # Many UCI tables, which have no header, lead with their class and end in a column of small counts.
    first = _values(features[0], sample)
    if _has_words(first) and _looks_like_classes(first) and not _has_words(_values(last, sample)):
        is_only_text = not any(_has_words(_values(name, sample)[:100]) for name in features[1:])
        if is_only_text and len(set(_values(last, sample))) > 2:
            raise _ambiguous([features[0], last])
    return last


def _values(name: str, sample: list[pa.Table]) -> list[float | str]:
    cells = [cell for table in sample if name in table.column_names for cell in table[name].to_pylist()]
    readings = map(read_cell, cells)
    return [word or number for number, word in readings if word or number == number]


def _has_words(values: list[float | str]) -> bool:
    return any(isinstance(value, str) for value in values)


def _looks_like_classes(values: list[float | str]) -> bool:
    """Words or whole numbers, few of them, and repeated as far as the sample's size allows."""
    classes = set(values)
    if any(is_number(value) if isinstance(value, str) else not value.is_integer() for value in classes):
        return False
    is_short = len(values) <= 10 and _has_words(values)
    return is_short or len(classes) <= min(_MOST_GUESSED_CLASSES, (len(values) + 1) / 2)


def _ambiguous(candidates: list[str]) -> UserError:
    return UserError(f"the label could be {' or '.join(map(repr, candidates))}; say which with --label")
