"""Works out a CSV file's separator, title and header from its first lines.

`csv.Sniffer` is of no use here: a title or a decimal comma makes it pick the wrong separator, or none.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from statistics import median

from driftmill import limits
from driftmill.errors import UserError
from driftmill.records.formats import FORMATS, find_format
from driftmill.records.roles import fold
from driftmill_producers.files.delimited import (
    Layout,
    Record,
    Syntax,
    fitted,
    is_number,
    is_word,
    read_rows,
    split_records,
)
from driftmill_producers.files.label_choice import LABEL_NAMES
from driftmill_producers.files.lines import Lines
from driftmill_producers.files.reading import Dialect, Reading, Rejects

_SAMPLE_LINES = 300
_TITLE_ROWS = 10
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
"""In a tie the earlier wins, as it is the less likely to stand inside a cell."""


def read_csv(lines: Lines, dialect: Dialect, rejects: Rejects) -> Reading:
    syntax = _syntax(dialect.separator or _find_separator(lines.peek()))
    sample = _sample(lines.peek(), syntax)
    if not sample:
        raise UserError("it has no rows")
    width = _usual_width(sample)
    if width > limits.COLUMNS:
        raise UserError(f"it has {width} columns; the limit is {limits.COLUMNS}")
    for record in sample:
        record.cells = fitted(record.cells, width)
    start = _header_below(sample, _table_start(sample, width), width)
    top, body = sample[start], [record.cells for record in sample[start + 1 :] if len(record.cells) == width]
    body = [row for row in body if row != top.cells]
    numeric = _numeric_columns(body)
    seems_header = _is_header(top.cells, body, numeric)
    if not seems_header and dialect.header is not False:
        _refuse_misfit_header(sample[:start], width)
    has_header = seems_header if dialect.header is None else dialect.header
    notes = [f"cells are separated by {'spaces' if syntax.rewrite else _separator_name(syntax.separator)}"]
    if has_header:
        header = _header_cells(top.cells)
        names, title_lines = unique_names(header), top.place
        notes.append(f"the header is line {top.place + 1}")
        lines.skip(top.end)
    else:
        header, names = (), _published_names([top.cells, *body], width)
        # Without a header to mark the title's end, a line with a number in it may be a damaged row.
        title_lines = next(row.place for row in sample if row is top or any(map(is_number, row.cells)))
        notes.append("there is no header")
        lines.skip(title_lines)
    if title_lines:
        notes.append(f"the first {title_lines} line(s) are a title")
    names = names or tuple(f"column{place}" for place in range(1, width + 1))
    layout = Layout(syntax, names, header, numeric, find_format(names).summary)
    return Reading("csv", read_rows(lines, layout, rejects), is_text=True, notes=notes)


def _separator_name(separator: str) -> str:
    return _SEPARATORS.get(separator, repr(separator))


def _syntax(separator: str) -> Syntax:
    return Syntax("\t", rewrite=_tabs_for_spaces) if separator == " " else Syntax(separator)


def _tabs_for_spaces(line: str) -> str:
    # NumPy's "# " belongs to the first name of its header.
    is_plain = '"' not in line and not line.startswith("# ")
    return "\t".join(line.split() if is_plain else re.findall(r'^# +\S+|"[^"]*"|\S+', line))


def _sample(text: list[str], syntax: Syntax) -> list[Record]:
    """The first records that hold anything, less the comments above a table."""
    start = next((place for place, line in enumerate(text) if line.strip()[:1] not in "#%"), 0)
    records = split_records(text, min(len(text), start + _SAMPLE_LINES), syntax)
    # The last comment may be the header, as NumPy writes it.
    return [record for record in records if record.place >= start - 1 and _filled(record.cells)]


def _filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _usual_width(sample: list[Record]) -> int:
    """The width that holds most cells, so that the lines of a title weigh little against a short table."""
    counts = Counter(len(record.cells) for record in sample)
    width = max(counts, key=lambda width: (counts[width] * min(width, 4) ** 2, counts[width]))
    # Some tools end each row, but not the header, with a separator.
    widest = [place for place, record in enumerate(sample) if len(record.cells) == width]
    above = sample[widest[0] - 1].cells if widest[0] else []
    is_trailing = not any(sample[place].cells[-1].strip() for place in widest)
    return width - 1 if is_trailing and len(above) == _filled(above) == width - 1 > 1 else width


def _find_separator(text: list[str]) -> str:
    def regularity(separator: str) -> tuple[int, bool]:
        sample = _sample(text, _syntax(separator))
        width = _usual_width(sample) if sample else 1
        rows = [record for record in sample if len(fitted(record.cells, width)) == width]
        is_split = any(cell.count('"') % 2 for record in rows[:3] for cell in record.cells)
        return (sum(record.end - record.place for record in rows), not is_split) if width > 1 else (0, False)

    scores = {separator: regularity(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if regularity(" ")[0] > 2 * scores[best][0]:
        return " "
    return best if scores[best][0] else ","


def _table_start(sample: list[Record], width: int) -> int:
    """The first record as wide as the table, and not a title that a spreadsheet padded with empty cells."""
    usual = median(_filled(record.cells) for record in sample if len(record.cells) == width)
    full = [place for place, record in enumerate(sample) if len(record.cells) == width]
    start = next(place for place in full if 2 * _filled(sample[place].cells) > usual)
    # Lines such as "Exported,2024-03-01," can fill half of a narrow table; the header then comes below.
    for place in full[full.index(start) :]:
        cells = sample[place].cells
        if _filled(cells) >= usual:
            return (
                place if sum(map(is_word, cells)) >= usual and _filled(sample[start].cells) < usual else start
            )
    return start


def _header_below(sample: list[Record], start: int, width: int) -> int:
    """A title can be as wide and as full as the header. Then a gap, or a label's name, marks the header."""

    def names_a_label(record: Record) -> bool:
        return any(fold(cell) in LABEL_NAMES for cell in record.cells)

    if not names_a_label(sample[start]):
        for place in range(start + 1, min(start + _TITLE_ROWS, len(sample) - 1)):
            above, record, below = sample[place - 1 : place + 2]
            is_marked = record.place > above.end or names_a_label(record)
            is_names = len(record.cells) == width and all(map(is_word, record.cells))
            if is_marked and is_names and any(map(is_number, below.cells)):
                is_repeat = list(map(fold, record.cells)) == list(map(fold, sample[start].cells))
                has_rows_above = sum(any(map(is_number, row.cells)) for row in sample[start:place]) > 2
                return start if is_repeat or has_rows_above else place
    return start


def _numeric_columns(rows: list[list[str]]) -> tuple[int, ...]:
    # Wide tables are judged on fewer rows.
    columns = zip(*rows[: max(10, 5_000 // len(rows[0]))], strict=True) if rows else ()
    return tuple(
        place for place, cells in enumerate(columns) if sum(map(is_number, cells)) > sum(map(is_word, cells))
    )


def _is_header(top: list[str], body: list[list[str]], numeric: tuple[int, ...]) -> bool:
    words = [place for place, cell in enumerate(top) if is_word(cell)]
    recurring = [place for place in words if fold(top[place]) in map(fold, {row[place] for row in body})]
    if any(fold(top[place]) in LABEL_NAMES for place in set(words) - set(recurring)):
        return True
    counted = [cell.strip() for cell in top if is_number(cell)]
    # pandas numbers its columns. So short a count could be a row, unless the rows start with fractions.
    is_telling = len(counted) > 3 or (len(counted) == len(top) > 1 and all("." in row[0] for row in body))
    if is_telling and body and not recurring and counted == [str(place) for place in range(len(counted))]:
        return True
    if not numeric:
        return 2 * len(recurring) < len(words) and (bool(body) or not counted)
    worded = len(set(words) & set(numeric))
    return 2 * worded > len(numeric) or (worded > 0 and not recurring)


def _header_cells(cells: list[str]) -> tuple[str, ...]:
    return (re.sub(r"^# +(?=\S)", "", cells[0]), *cells[1:])


def _refuse_misfit_header(above: list[Record], width: int) -> None:
    """A line of names of another width, right above the rows, leaves it open which name goes where."""
    # The first rows may be as wide as their header, and the later ones not.
    alike = [record for record in above if len(record.cells) == len(above[-1].cells)]
    for record in [row for row in alike if not any(map(is_number, row.cells))][-1:]:
        count = len(record.cells)
        is_comment = record.cells[0].lstrip().startswith(("#", "%"))
        if count != width and count > 1 and all(map(is_word, record.cells)) and not is_comment:
            raise UserError(
                f"the header on line {record.place + 1} has {count} names but the rows have {width} cells; "
                "mend it, or pass --no-header if that line is a title"
            )


def _published_names(rows: list[list[str]], width: int) -> tuple[str, ...]:
    """The column names of a format that is published without them."""
    for known in FORMATS:
        column, pattern = known.telling_column
        for names in known.headerless:
            if len(names) == width and any(re.fullmatch(pattern, fold(row[column])) for row in rows):
                return names
    return ()


def unique_names(header: Sequence[str]) -> tuple[str, ...]:
    """Names without stray spaces. A repeated one gets a suffix, as in `bytes.1`."""
    if len(header) > limits.COLUMNS:
        raise UserError(f"it has {len(header)} columns; the limit is {limits.COLUMNS}")
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for place, cell in enumerate(header):
        # An unnamed first column is the row index that pandas and R write.
        unnamed = f"column{place + 1}" if place else "row_number"
        name = base = " ".join(unicodedata.normalize("NFC", cell).split()) or unnamed
        if len(name) > limits.NAME_LENGTH:
            raise UserError(f"the name of column {place + 1} is longer than {limits.NAME_LENGTH} characters")
        while name in names:
            repeats[base] += 1
            name = f"{base}.{repeats[base]}"
        names[name] = None
    return tuple(names)
