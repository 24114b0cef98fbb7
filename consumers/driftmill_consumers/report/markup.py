"""HTML in which every string is escaped unless it was built here."""

from collections.abc import Iterable, Sequence
from html import escape

from driftmill.text import printable


class Html(str):
    """Markup that is safe as it stands."""


def join(children: Iterable[str]) -> Html:
    return Html("".join(c if isinstance(c, Html) else escape(printable(c)) for c in children))


def tag(name: str, *children: str, **attributes: str) -> Html:
    """An element. Write `class_` for the attribute `class`."""
    spelled = "".join(f' {key.rstrip("_")}="{join([value])}"' for key, value in attributes.items())
    return Html(f"<{name}{spelled}>{join(children)}</{name}>")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], kind: str) -> Html:
    head = tag("tr", *(tag("th", heading, scope="col") for heading in headings))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body), class_=kind), class_="scroll")
