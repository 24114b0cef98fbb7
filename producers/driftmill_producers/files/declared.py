"""Text tables whose head declares their columns: Zeek's logs, ARFF, and KEEL's dialect of ARFF."""

import re
from functools import partial

from driftmill.errors import UserError
from driftmill_producers.files.delimited import BadLine, Layout, Syntax, read_rows
from driftmill_producers.files.layout import unique_names
from driftmill_producers.files.lines import Lines
from driftmill_producers.files.reading import Reading, Rejects

_IOT23_GAP = "   "
"""IoT-23 appended its labels with three spaces for a tab."""
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(.*)""", re.IGNORECASE)
_SPARSE_CELL = re.compile(r"""\b(\d{1,9})\s+('[^']*'|"[^"]*"|[^,}]+)""")


def read_zeek(lines: Lines, rejects: Rejects) -> Reading:
    declaration = next((line for line in lines.peek() if line.startswith("#fields")), None)
    if declaration is None:
        raise UserError("it starts as a Zeek log does, but has no #fields line")
    separator = declaration[len("#fields") :][:1] or "\t"

    def rewrite(line: str) -> str:
        if line.startswith("#fields") and line != declaration:
            raise UserError("it joins Zeek logs that have different #fields; read them one by one")
        return line.replace(_IOT23_GAP, separator) if _IOT23_GAP in declaration else line

    names = unique_names(rewrite(declaration).split(separator)[1:])
    syntax = Syntax(separator, quote=None, comments=("#",), comments_always=True, rewrite=rewrite)
    return Reading("zeek-tsv", read_rows(lines, Layout(syntax, names), rejects), is_text=True)


def read_arff(lines: Lines, rejects: Rejects) -> Reading:
    declarations = _declarations(lines)
    attributes = [match for line in declarations if (match := _ATTRIBUTE.match(line))]
    if not attributes:
        raise UserError("it starts as ARFF does, but declares no @attribute")
    names = unique_names([match[1] or match[2] or match[3] or "" for match in attributes])
    kinds = dict(zip(names, (match[4] for match in attributes), strict=True))
    if any(kind.lower().startswith("relational") for kind in kinds.values()):
        raise UserError("it has a relational attribute, which does not fit a table")
    nominal = tuple(name for name, kind in kinds.items() if kind.startswith("{"))
    outputs = [line.split(None, 1)[-1] for line in declarations if line.lower().startswith("@output")]
    label = next((name for name in outputs if name in names), None)
    if label is None and names[-1] in nominal and not any(name.lower() == "class" for name in names):
        label = names[-1]
    data = [line for line in lines.peek() if not line.startswith("%")]
    is_sparse = any(line.lstrip().startswith("{") for line in data)
    zeros = [kind[1:].split(",")[0].strip(" }") if name in nominal else "0" for name, kind in kinds.items()]
    syntax = Syntax(
        separator="\t" if "\t" in "".join(data[:20]) and "," not in "".join(data[:20]) else ",",
        quote='"' if any(re.search(r'(^|,)\s*"', line) for line in data) else "'",
        escape="\\",
        comments=("%",),
        comments_always=True,
        rewrite=partial(_dense, zeros) if is_sparse else None,
    )
    blocks = read_rows(lines, Layout(syntax, names), rejects)
    return Reading("arff", blocks, is_text=True, label=label, nominal=nominal)


def _declarations(lines: Lines) -> list[str]:
    """The lines above @data, which are used up."""
    head = lines.peek()
    for place, line in enumerate(head):
        if line.lstrip().lower().startswith("@data"):
            lines.skip(place + 1)
            # A spreadsheet pads these lines with commas.
            return [line.strip(' \t,"') for line in head[:place]]
    raise UserError("it starts as ARFF does, but has no @data line in its first megabyte")


def _dense(zeros: list[str], line: str) -> str:
    """A sparse row, such as {0 1.5, 3 yes}, written out in full."""
    if not line.lstrip().startswith("{"):
        return line
    cells = zeros.copy()
    for place, value in _SPARSE_CELL.findall(line):
        if int(place) >= len(cells):
            raise BadLine(f"there is no attribute {place}")
        cells[int(place)] = value
    return ",".join(cells)
