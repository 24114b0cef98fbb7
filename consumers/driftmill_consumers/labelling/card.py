"""One request as a person sees it: the record, the model's guess and why, and the keys."""

from collections.abc import Iterator
from typing import Any

import msgspec
from rich.cells import cell_len
from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from driftmill.alerts.text import reason_lines
from driftmill.events import LabelRequest, Reasons
from driftmill.rows import as_text
from driftmill.text import printable
from driftmill_consumers.drawing import plain
from driftmill_consumers.labelling.menu import NEW, QUIT, SKIP, WHOLE, Menu

_CELL_WIDTH = 38
_PASSAGES, _PASSAGE_LINES = 2, 3
_REASONS = {
    "random": "drawn at random, to measure accuracy",
    "uncertain": "the model is unsure",
    "spread": "to cover the data while it has few labels",
    "nearest": "it is typical of a group of records",
    "search": "it may belong to a rare class",
    "novel": "it is unlike the labelled records",
    "top": "it is among the oddest records",
    "drift": "the stream has just changed",
}


def card(request: LabelRequest, menu: Menu, waiting: int, width: int, height: int) -> RenderableType:
    fields = _record_fields(request)
    why: list[RenderableType] = [*_guess(request), *_words(request, width), *_comparison(request, fields)]
    if request.because:
        why = [*_oddness(request, request.because, width)]
    # A sentence cannot be labelled from its first few words.
    long = [name for name, value in fields.items() if len(value) > _CELL_WIDTH and " " in value][:_PASSAGES]
    passages = [_passage(name, fields.pop(name), width) for name in long]
    taken = len(request.features) + len(request.words or ()) + _PASSAGE_LINES * len(passages)
    spare_lines = max(height - 12 - taken - len(menu.keys) // 4, 3)
    # Empty fields say least, and one-hot columns are nearly all zeros.
    telling = sorted(fields, key=lambda name: fields[name] in ("0", "", "null"))
    room = spare_lines * max(width // (_CELL_WIDTH + 2), 1)
    kept = set(telling[:room])
    cells = [_field(name, value) for name, value in fields.items() if name in kept]
    record: list[RenderableType] = [*passages, Columns(cells, padding=(0, 2), column_first=True)]
    if len(fields) > room:
        record.append(Text(f"and {len(fields) - room:,} more fields", "dim"))
    title = plain(f"Record {as_text(request.id)}", "bold")
    reason = _REASONS.get(request.reason, request.reason)
    asked = plain(f"{request.operator} asks: {reason}. {waiting:,} waiting.", "dim")
    return Group(Rule(title, align="left", style="dim"), asked, *record, "", *why, "", *_keys(request, menu))


def whole_record(request: LabelRequest) -> RenderableType:
    return Group(*(Text(printable(f"{name}: {value}")) for name, value in _record_fields(request).items()))


def _record_fields(request: LabelRequest) -> dict[str, str]:
    """Nested fields get dotted names, as they do in the model."""
    try:
        record = msgspec.json.decode(request.record)
        return dict(_flatten(record if isinstance(record, dict) else {"record": record}, ""))
    except (ValueError, RecursionError):
        return {"record": bytes(request.record).decode(errors="replace")}


def _flatten(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, list) or value is None:
            yield prefix + name, msgspec.json.encode(value).decode()
        else:
            yield prefix + name, as_text(value)


def _cut(text: str, width: int, style: str = "") -> Text:
    line = plain(text[: 4 * width], style)
    line.truncate(width, overflow="ellipsis")
    return line


def _field(name: str, value: str) -> Text:
    shown = _cut(value, max(_CELL_WIDTH - 1 - cell_len(name), _CELL_WIDTH // 2))
    return Text.assemble(_cut(name, _CELL_WIDTH - 1 - shown.cell_len, "dim"), " ", shown)


def _passage(name: str, value: str, width: int) -> Text:
    """Half a line is left for what wrapping wastes."""
    label = _cut(name, _CELL_WIDTH // 2, "dim")
    return Text.assemble(
        label, " ", _cut(value, max(_PASSAGE_LINES * width - width // 2 - label.cell_len, 1))
    )


def _words(request: LabelRequest, width: int) -> list[Text]:
    named = (request.words or {}).items()
    return [_cut(f"Words that weighed in {name}: {', '.join(words)}", width) for name, words in named]


def _guess(request: LabelRequest) -> list[Text]:
    if request.prediction is None:
        return [Text("The model has no guess yet.")]
    guess = _cut(as_text(request.prediction), _CELL_WIDTH, "bold cyan")
    return [Text.assemble("The model guesses ", guess, f", {request.confidence:.0%} sure.")]


def _oddness(request: LabelRequest, because: Reasons, width: int) -> list[Text]:
    """With no confidence: that of an anomaly is its score, which is no chance of being right."""
    guess = _cut(as_text(request.prediction or ""), _CELL_WIDTH, "bold cyan")
    head = Text.assemble("The model calls it ", guess, ". What stands out:")
    return [head, *(_cut(f"  {line}", width) for line in reason_lines(because))]


def _comparison(request: LabelRequest, fields: dict[str, str]) -> list[Table]:
    """The fields that weighed most, in this record and in the nearest labelled ones."""
    names = request.features or list(dict.fromkeys(name for n in request.neighbours for name in n.fields))
    if not names:
        return []
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("what weighed most", no_wrap=True)
    table.add_column("this record", justify="right", no_wrap=True)
    for neighbour in request.neighbours:
        heading = Text.assemble("nearest labelled\n", _cut(as_text(neighbour.label), 20))
        table.add_column(heading, justify="right", no_wrap=True)
    for name in names:
        values = [fields.get(name, "-"), *(as_text(n.fields.get(name, "-")) for n in request.neighbours)]
        table.add_row(_cut(name, 34), *(_cut(value, 16) for value in values))
    return [table]


def _keys(request: LabelRequest, menu: Menu) -> list[RenderableType]:
    def option(key: str, meaning: str) -> Text:
        return Text.assemble((f"[{key}]", "bold yellow"), " ", _cut(meaning, 28))

    classes = [option(key, menu.keys[key]) for key in sorted(menu.keys)]
    has_keyless = len(menu.sizes) > len(menu.keys)
    actions = [option("Enter", "agree")] if request.prediction is not None else []
    actions += [option(NEW, "other or new class" if has_keyless else "new class"), option(SKIP, "skip")]
    actions += [option(WHOLE, "whole record"), option(QUIT, "quit")]
    return [Columns(classes, padding=(0, 2)), Columns(actions, padding=(0, 2))]
