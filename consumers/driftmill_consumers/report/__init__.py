"""One self-contained HTML page about an evaluation or a live pipeline."""

from collections.abc import Collection
from importlib.resources import files
from pathlib import Path

from driftmill.errors import UserError
from driftmill.events import Alert, DriftEvent, Status
from driftmill_consumers.report.alerts import alert_section
from driftmill_consumers.report.clusters import cluster_section
from driftmill_consumers.report.markup import Html, tag
from driftmill_consumers.report.sections import Sections
from driftmill_consumers.summary import summarise

_META = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def write_report(
    path: Path | str,
    title: str,
    histories: dict[str, list[Status]],
    drifts: list[DriftEvent],
    alerts: Collection[Alert] = (),
) -> None:
    """Takes each operator's statuses over the run, of any partitions. The first operator leads the page."""
    summaries = [summarise(history) for history in histories.values() if history]
    parts = [tag("p", "No record has been processed.")]
    if summaries:
        page = Sections(summaries, drifts)
        parts = [
            page.headline(),
            alert_section(summaries, alerts),
            page.accuracy(),
            page.comparison(),
            page.regression(),
            cluster_section(summaries),
            page.labels(),
            page.confusion(),
            page.events(),
        ]
    style = Html(files(__name__).joinpath("style.css").read_text(encoding="utf-8"))
    head = tag("head", _META, tag("title", f"{title} - driftmill report"), tag("style", style))
    body = tag("body", tag("header", tag("p", "driftmill report"), tag("h1", title)), tag("main", *parts))
    try:
        Path(path).write_text(f"<!doctype html>\n{tag('html', head, body, lang='en')}\n", encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
