"""How the pipeline is doing."""

import getpass
import time
from contextlib import suppress
from typing import Any

import numpy as np
from fastapi import APIRouter, Response

from driftmill.events import ALARM_KINDS, DriftEvent
from driftmill_consumers import regression
from driftmill_consumers.console.api.alerts import count_open
from driftmill_consumers.console.pipeline import AnyPipeline
from driftmill_consumers.console.replies import reply
from driftmill_consumers.summary import ESTIMATE_NOTE, Summary

_POINTS = 160
_RATE_SECONDS = 10.0
_LISTED_ALARMS, _LISTED_NOTICES = 100, 5
_FIRST_READ_SECONDS = 2.0

router = APIRouter(tags=["overview"])


@router.get("/state")
def state(pipeline: AnyPipeline) -> Response:
    """The pipeline's name, what keeps the server from reading it, and how much awaits a person."""
    feed, person = pipeline.feed, "console"
    is_loading = not feed.has_tried.wait(_FIRST_READ_SECONDS)
    with suppress(KeyError, OSError):
        person = getpass.getuser()
    return reply(
        {
            "name": pipeline.config.name,
            "broker": pipeline.config.broker,
            "loading": is_loading,
            "problem": feed.problem,
            "person": person,
            "requests": sum(summary.pending for summary in feed.summaries()),
            "alerts": count_open(feed),
            "dead_letters": sum(count for _, count, _ in feed.dead_letters()[0]),
        }
    )


@router.get("/overview")
def overview(pipeline: AnyPipeline) -> Response:
    """Each operator's counts and scores, their recent course, and drift events."""
    feed = pipeline.feed
    if not (summaries := feed.summaries()):
        feed.require_kafka()
        summaries = feed.summaries()
    by_name = {summary.operator: summary for summary in summaries}
    events = [event for event in feed.drifts() if event.operator in by_name]
    # A clusterer's frequent notices must not crowd out the alarms.
    listed = [event for event in events if event.kind in ALARM_KINDS][-_LISTED_ALARMS:]
    listed += [event for event in events if event.kind not in ALARM_KINDS][-_LISTED_NOTICES:]
    listed.sort(key=lambda event: -event.time)
    return reply(
        {
            "now": time.time(),
            "champion": feed.champion or None,
            "note": ESTIMATE_NOTE,
            "operators": [
                figures(summary) | {"rate": _rate(summary), "course": _course(summary)}
                for summary in summaries
            ],
            "events": [_event(event, by_name[event.operator]) for event in listed],
        }
    )


def figures(summary: Summary) -> dict[str, Any]:
    same = "operator learner partitions counts recent total pending lag waiting warnings flagged clusters"
    shown = {name: getattr(summary, name) for name in [*same.split(), "positive", "against_champion"]}
    return shown | {"shows": kind_of(summary), "time": float(summary.times[-1])}


def kind_of(summary: Summary) -> str:
    if summary.flagged is not None:
        return "alerts"
    if summary.clusters is not None:
        return "clusters"
    return "numbers" if summary.predicts_numbers else "classes"


def _rate(summary: Summary) -> float:
    """Records a second, lately."""
    times, rows, now = summary.times, summary.curves["predictions"], time.time()
    start = max(now - _RATE_SECONDS, times[0])
    end = times[-1] if now - times[-1] < _RATE_SECONDS / 4 else now
    return max(float((rows[-1] - np.interp(start, times, rows)) / (end - start)), 0.0) if end > start else 0.0


def _course(summary: Summary) -> dict[str, Any]:
    """Lists of equal length, by place in the stream; a score is null where too few labels were scored."""
    rows, scored = summary.curves["predictions"], summary.curves["scored"]
    if not (np.ptp(rows) and summary.times[-1]):
        return {"records": [], "times": []}
    places = np.linspace(rows[0], rows[-1], _POINTS)
    # A status from before the first record has no time.
    is_timed = summary.times > 0
    course = {"records": places, "times": np.interp(places, rows[is_timed], summary.times[is_timed])}
    course["labels"] = np.interp(places, rows, summary.curves["labels_learned"])
    window = max(round(np.ptp(scored) / 40), 50)
    if summary.predicts_numbers:
        at, *scores = regression.recent_curves(summary)
        for name, values in zip(("r2", "coverage"), scores, strict=True) if len(at) else ():
            course[name] = np.interp(places, at, values, left=np.nan)
    elif np.ptp(scored):
        for count in "correct", "majority_correct", "last_label_correct":
            course[count] = summary.share(count, places, window)
    return {name: values.round(4).tolist() for name, values in course.items()} | {"window": window}


def _event(event: DriftEvent, summary: Summary) -> dict[str, Any]:
    facts = {name: getattr(event, name) for name in ("operator", "kind", "time", "features")}
    return facts | {"record": summary.position(event), "is_alarm": event.kind in ALARM_KINDS}
