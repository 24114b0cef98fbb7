"""Lays a card out to fit a terminal."""

from rich.cells import cell_len
from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from driftmill.rows import as_text
from driftmill.text import printable
from driftmill_consumers.drawing import plain
from driftmill_consumers.labelling.card import Card
from driftmill_consumers.labelling.menu import HISTORY, NEW, QUIT, SKIP, UNDO, WHOLE

_CELL_WIDTH = 38
_PASSAGES, _PASSAGE_LINES = 2, 3


def draw_card(card: Card, width: int, height: int) -> RenderableType:
    fields = dict(card.fields)
    why: list[RenderableType] = [
        _guess(card),
        *(_cut(line, width) for line in card.grounds),
        *_comparison(card),
    ]
    # A sentence cannot be labelled from its first few words.
    long = [name for name, value in fields.items() if len(value) > _CELL_WIDTH and " " in value][:_PASSAGES]
    passages = [_passage(name, fields.pop(name), width) for name in long]
    taken = len(card.comparison) + len(card.grounds) + _PASSAGE_LINES * len(passages)
    spare_lines = max(height - 12 - taken - len(card.keys) // 4, 3)
    # Empty fields say least, and one-hot columns are nearly all zeros.
    telling = sorted(fields, key=lambda name: fields[name] in ("0", "", "null"))
    room = spare_lines * max(width // (_CELL_WIDTH + 2), 1)
    kept = set(telling[:room])
    cells = [_field(name, value) for name, value in fields.items() if name in kept]
    record: list[RenderableType] = [*passages, Columns(cells, padding=(0, 2), column_first=True)]
    if len(fields) > room:
        record.append(Text(f"and {len(fields) - room:,} more fields", "dim"))
    title = plain(f"Record {as_text(card.id)}", "bold")
    asked = plain(f"{card.operator} asks: {card.reason}. {card.waiting:,} waiting.", "dim")
    return Group(Rule(title, align="left", style="dim"), asked, *record, "", *why, "", *_keys(card))


def whole_record(card: Card) -> RenderableType:
    return Group(*(Text(printable(f"{name}: {value}")) for name, value in card.exact_fields.items()))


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


def _guess(card: Card) -> Text:
    if card.guess is None:
        return Text("The model has no guess yet.")
    ending = (f", {card.certainty}." if card.certainty else ".") + (
        " What stands out:" if card.grounds else ""
    )
    return Text.assemble("The model guesses ", _cut(card.guess, _CELL_WIDTH, "bold cyan"), ending)


def _comparison(card: Card) -> list[Table]:
    if not card.comparison:
        return []
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("what weighed most", no_wrap=True)
    table.add_column("this record", justify="right", no_wrap=True)
    for label in card.neighbours:
        table.add_column(Text.assemble("nearest labelled\n", _cut(label, 20)), justify="right", no_wrap=True)
    for row in card.comparison:
        table.add_row(_cut(row.field, 34), *(_cut(value, 16) for value in (row.value, *row.others)))
    return [table]


def _keys(card: Card) -> list[RenderableType]:
    def option(key: str, meaning: str) -> Text:
        return Text.assemble((f"[{key}]", "bold yellow"), " ", _cut(meaning, 28))

    actions = [("Enter", "agree")] if card.can_agree else []
    if card.takes_number:
        actions.append(("Enter", "type the number"))
    else:
        actions.append((NEW, "other or new class" if card.has_keyless_classes else "new class"))
    actions += [(SKIP, "skip"), (UNDO, "undo"), (HISTORY, "history"), (WHOLE, "whole record"), (QUIT, "quit")]
    return [Columns([option(*pair) for pair in pairs], padding=(0, 2)) for pairs in (card.keys, actions)]
