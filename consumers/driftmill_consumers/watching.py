"""The live view of a pipeline."""

import textwrap
from collections.abc import Collection, Sequence
from typing import Any

import msgspec
import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from driftmill.events import ALARM_KINDS, Alert, DriftEvent
from driftmill.text import printable
from driftmill_consumers import drawing, regression
from driftmill_consumers.dead_letters import DeadLetters
from driftmill_consumers.drawing import COLOURS, GUTTER, plain
from driftmill_consumers.summary import Summary, champion_of, percent

_RATE_SECONDS = 5.0
_IDLE_SECONDS = 10.0
_LISTED_EVENTS = 3
_LISTED_ALERTS = 3
_LISTED_CAUSES = 5
_LISTED_WARNINGS = 3
_NOTE = "Scored on unasked and randomly requested labels only; chosen ones are biased."


def view(
    name: str,
    summaries: list[Summary],
    drifts: Sequence[DriftEvent],
    now: float,
    width: int,
    height: int,
    dead_letters: DeadLetters | None = None,
    alerts: Collection[Alert] = (),
) -> RenderableType:
    title = plain(f"Pipeline {name}", "bold")
    troubles = _troubles(summaries, dead_letters, width)
    if not summaries:
        return Group(
            title,
            *troubles,
            Text("No operator has reported in the last day. Are a worker and records there?"),
        )
    by_name = {summary.operator: summary for summary in summaries}
    title.append(f"   {_activity(summaries, now)}", "not bold")
    events = sorted((event for event in drifts if event.operator in by_name), key=lambda event: event.time)
    # A clusterer's frequent notices must not crowd out the alarms.
    alarms = [event for event in events if event.kind in ALARM_KINDS][-_LISTED_EVENTS:]
    notices = [event for event in events if event.kind not in ALARM_KINDS][-1:]
    latest = sorted([*alarms, *notices][-_LISTED_EVENTS:], key=lambda event: event.time)
    listed = [drawing.describe(event, by_name[event.operator].position(event)) for event in latest]
    champion = _champion(summaries)
    head: list[RenderableType] = [title, plain(_labels(summaries)), *champion, *troubles]
    scored = [summary for summary in summaries if summary.flagged is None]
    if flagging := [summary for summary in summaries if summary.flagged is not None]:
        room = _LISTED_ALERTS if scored else max((height - len(head) - len(flagging) - 7) // 4, 1)
        head += ["", _flags(flagging, alerts), *_newest(alerts, room)]
    if not scored:
        return Group(*head, *listed)
    if others := [summary for summary in scored if not summary.predicts_numbers]:
        head += ["", _scores(others), *_positives(others, width)]
    if regressors := [summary for summary in scored if summary.predicts_numbers]:
        rows: list[list[Text | str]] = [
            [plain(each.operator, COLOURS[0]), *regression.cells(each)] for each in regressors
        ]
        head += ["", drawing.scoreboard(["operator", *regression.HEADINGS], rows)]
    head.append(Text(_NOTE, "dim"))
    lines = int(np.clip(height - len(summaries) - len(head) - 12, 3, 10))
    return Group(*head, *_history(scored[0], events, width, lines), *listed)


def figures(
    summaries: list[Summary],
    drifts: Sequence[DriftEvent],
    dead_letters: DeadLetters | None = None,
    alerts: Collection[Alert] = (),
) -> dict[str, Any]:
    """The same as one JSON object."""
    operators = {
        summary.operator: {
            "learner": summary.learner,
            "time": float(summary.times[-1]),
            "counts": dict(summary.counts),
            "recent": summary.recent,
            "total": summary.total,
            "pending": summary.pending,
            "lag": summary.lag,
            "waiting": summary.waiting,
            "warnings": summary.warnings,
            "flagged": summary.flagged,
            "positive": summary.positive,
            "against_champion": summary.against_champion,
            "clusters": summary.clusters,
            "cluster_profiles": summary.cluster_profiles,
        }
        for summary in summaries
    }
    refused = (
        {"dead_letters": dead_letters.by_cause(), "older_dead_letters": not dead_letters.are_all}
        if dead_letters
        else {}
    )
    return msgspec.to_builtins(
        {
            "operators": operators,
            "champion": champion_of(summaries) or None,
            "drifts": list(drifts),
            "alerts": list(alerts),
            **refused,
        }
    )


def _champion(summaries: list[Summary]) -> list[Text]:
    if not (champion := champion_of(summaries)):
        return []
    lines = [plain(f"Champion: {champion}", "bold")]
    for each in summaries:
        if (seen := each.against_champion) and each.champion == champion:
            verdict = "surely better" if seen.evidence >= 1 else f"evidence {int(100 * seen.evidence)}%"
            losses = f"error {seen.loss:.3g} against {seen.champion_loss:.3g} on {seen.rows:,} rows"
            lines.append(plain(f"  {each.operator}: {losses}; {verdict}"))
    return lines


def _troubles(summaries: list[Summary], dead_letters: DeadLetters | None, width: int) -> list[Text]:
    lines = [f"Waiting: {cause}" for cause in sorted({cause for each in summaries for cause in each.waiting})]
    if dead_letters and (causes := dead_letters.by_cause()):
        listed = [f"{count:,} {cause}" for cause, count in causes.items()][:_LISTED_CAUSES]
        if others := sum(list(causes.values())[_LISTED_CAUSES:]):
            listed.append(f"{others:,} others")
        lines.append(
            f"{'Dead letters' if dead_letters.are_all else 'Newest dead letters'}: {', '.join(listed)}"
        )
    warnings = max((summary.warnings for summary in summaries), key=len, default=[])
    for warning in warnings[:_LISTED_WARNINGS]:
        # The remedy comes last, and must not be cut off.
        lines += textwrap.wrap(f"Warning: {printable(warning)}", width, break_on_hyphens=False)
    if more := warnings[_LISTED_WARNINGS:]:
        lines.append(f"and {len(more)} more; --json has every warning")
    return [plain(line, "yellow") for line in lines]


def _activity(summaries: list[Summary], now: float) -> str:
    ahead = max(summaries, key=lambda summary: summary.counts["predictions"])
    times, rows = ahead.times, ahead.curves["predictions"]
    lag = max(summary.lag for summary in summaries)
    parts = [f"{rows[-1]:,.0f} records"]
    if times[-1] and now - times[-1] > _IDLE_SECONDS:
        parts.append(f"last activity {_duration(now - times[-1])} ago")
    elif span := min(np.ptp(times), _RATE_SECONDS):
        parts.append(f"{(rows[-1] - np.interp(times[-1] - span, times, rows)) / span:,.0f} a second")
    if lag:
        parts.append(f"lag {lag:,} blocks")
    elif not any(summary.waiting for summary in summaries):
        parts.append("no lag")
    return "   ".join(parts)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def _labels(summaries: list[Summary]) -> str:
    learned = max(summary.counts["labels_learned"] for summary in summaries)
    asked, expired = (sum(s.counts[f"labels_{fate}"] for s in summaries) for fate in ("requested", "expired"))
    waiting = sum(summary.pending for summary in summaries)
    return f"Labels: {learned:,} learned, {asked:,} requested, {waiting:,} waiting, {expired:,} expired"


def _positives(summaries: list[Summary], width: int) -> list[Text]:
    lines = []
    for summary in summaries:
        if score := summary.positive:
            auc, mean = ("-" if x is None else f"{x:.3f}" for x in (score.roc_auc, score.average_precision))
            text = (
                f"{summary.operator} on {score.positives:,} {score.label}: "
                f"precision {percent(score.precision)}, recall {percent(score.recall)}, "
                f"ROC AUC {auc}, average precision {mean}"
            )
            for said, style in (text, ""), (score.shortfall or "", "yellow"):
                lines += [plain(line, style) for line in textwrap.wrap(printable(said), width)]
    return lines


def _flags(summaries: list[Summary], alerts: Collection[Alert]) -> Table:
    rows: list[list[Text | str]] = []
    for summary in summaries:
        own = [alert for alert in alerts if alert.operator == summary.operator]
        counts = len(own), sum(alert.urgent for alert in own), summary.counts["drifts"]
        flagged = f"{summary.counts['predictions']:,}", f"{summary.flagged:,}", percent(summary.flagged_share)
        rows.append([plain(summary.operator, COLOURS[0]), *flagged, *(f"{count:,}" for count in counts)])
    headings = ["operator", "predicted", "flagged", "share", "recent alerts", "urgent", "drift alarms"]
    return drawing.scoreboard(headings, rows)


def _newest(alerts: Collection[Alert], most: int) -> list[Text]:
    """Minor ones must not crowd out the urgent."""
    chosen = sorted(alerts, key=lambda alert: (alert.urgent, alert.last), reverse=True)[:most]
    return [line for alert in chosen for line in drawing.alert_lines(alert)]


def _scores(summaries: list[Summary]) -> Table:
    rows: list[list[Text | str]] = []
    for place, summary in enumerate(summaries):
        name, total = plain(summary.operator, COLOURS[place % len(COLOURS)]), summary.total
        scores: list[Text | str] = [
            Text(percent(summary.recent.accuracy), "bold"),
            *map(percent, (total.accuracy, total.balanced_accuracy)),
            f"{total.scored:,}",
        ]
        if summary.clusters is not None:
            scores = [f"{summary.clusters:,} clusters", "", "", ""]
        rows.append([name, f"{summary.counts['predictions']:,}", *scores, f"{summary.counts['drifts']:,}"])
    first = summaries[0]
    if first.total.scored:
        for baseline, score in ("majority class", "majority_accuracy"), ("last label", "last_label_accuracy"):
            shares = [percent(getattr(scores, score)) for scores in (first.recent, first.total)]
            rows.append([Text(cell, "dim") for cell in (baseline, "", *shares)])
    headings = ["operator", "predicted", "lately", "accuracy", "balanced", "scored", "alarms"]
    return drawing.scoreboard(headings, rows)


def _history(summary: Summary, events: list[DriftEvent], width: int, lines: int) -> list[Text]:
    rows, scored = summary.curves["predictions"], summary.curves["scored"]
    if not np.ptp(rows) or not np.ptp(scored):
        return []
    edges = np.linspace(rows[0], rows[-1], max(width - GUTTER, 10) + 1)
    window = max(round(np.ptp(scored) / 40), 50)
    asked = np.diff(np.interp(edges, rows, summary.curves["labels_requested"]))
    alarms = [summary.position(event) for event in events if summary.is_own_alarm(event)]
    title = f"Accuracy of {summary.operator}, over {window:,} scored labels at a time"
    shares = summary.share("correct", edges[1:], window)
    if summary.predicts_numbers:
        places, r2, _ = regression.recent_curves(summary)
        if not len(places):
            return []
        title = f"Variance explained (R²) by {summary.operator}, over its latest scored labels"
        shares = np.interp(edges[1:], places, np.maximum(r2, 0), left=np.nan)
    return [
        plain(""),
        plain(title),
        *drawing.timeline(shares, asked, lines),
        drawing.strip("drift", drawing.marks(alarms, edges, "▲"), "red"),
        drawing.axis(edges),
    ]
