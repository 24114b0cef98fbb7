"""Writes a benchmark's results into its page of the docs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

DOCS = Path(__file__).parents[1] / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table whose first column is text and whose others are aligned as figures."""
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def spread(values: np.ndarray, style: str) -> tuple[str, str]:
    """The median and the range, each number in this format."""
    return f"{np.median(values):{style}}", f"{values.min():{style}} to {values.max():{style}}"


def publish(page: str, section: str, markdown: str) -> None:
    """Prints `markdown` and puts it between the section's markers in docs/PAGE.md, adding them if absent."""
    print(markdown)
    path = DOCS / f"{page}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    opening, closing = f"<!-- {section} -->", f"<!-- /{section} -->"
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    if opening not in text:
        text = f"{text}\n{opening}{closing}\n".lstrip()
    before, _, rest = text.partition(opening)
    if closing not in rest:
        raise SystemExit(f"{path} has {opening} but no {closing}")
    after = rest.partition(closing)[2]
    path.write_text(f"{before}{opening}\n{markdown.strip()}\n{closing}{after}", encoding="utf-8")
