"""The report's table of alerts."""

from collections.abc import Collection

from driftmill.alerts.text import by_importance, reason_lines, span
from driftmill.events import Alert
from driftmill.rows import as_text
from driftmill_consumers.report.markup import Html, table, tag
from driftmill_consumers.summary import Summary, percent

_LISTED_ALERTS, _LISTED_IDS = 50, 3


def alert_section(summaries: list[Summary], alerts: Collection[Alert]) -> Html:
    notes = [
        f"{each.operator} flagged {each.flagged:,} records, {percent(each.flagged_share)} of all."
        for each in summaries
        if each.flagged is not None
    ]
    if not notes:
        return Html()
    rows = [
        [
            alert.operator,
            alert.entity or "-",
            f"{alert.count:,}",
            f"{alert.score:.3f}{', urgent' if alert.urgent else ''}",
            span(alert),
            tag("div", *(tag("div", line) for line in reason_lines(alert.because))),
            ", ".join(map(as_text, alert.ids[:_LISTED_IDS])),
        ]
        for alert in by_importance(alerts)[:_LISTED_ALERTS]
    ]
    notes.append("An alert gathers flagged records that belong together." if rows else "There is no alert.")
    if len(rows) < len(alerts):
        notes.append(f"These are the {len(rows)} most important.")
    headings = ["Operator", "Entity", "Rows", "Score", "When", "Because", "Example ids"]
    listed = table(headings, rows, "alerts") if rows else Html()
    return tag("section", tag("h2", "Alerts"), tag("p", " ".join(notes)), listed)
