"""Incidents, and a person's verdicts on them."""

from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Response

from driftmill.alerts.text import by_importance, headline, reason_lines, span
from driftmill.errors import UserError
from driftmill.events import Alert
from driftmill.learners.anomaly.learner import NormalLabels
from driftmill.rows import texts
from driftmill_consumers.console.api.common import Signed, Text
from driftmill_consumers.console.feed import Feed
from driftmill_consumers.console.lookup import find_records
from driftmill_consumers.console.pipeline import LivePipeline, Pipeline
from driftmill_consumers.console.replies import reply
from driftmill_consumers.console.reviews import Review

_LISTED = 200

router = APIRouter(tags=["alerts"])


class Verdict(Signed):
    """A verdict of null takes the last one back. `label` says what a confirmed incident was."""

    alert: str
    verdict: Literal["confirmed", "dismissed"] | None
    label: Text = "anomaly"


@router.get("/alerts")
def list_alerts(pipeline: LivePipeline, answered: bool = False) -> Response:
    """The open alerts, the most important first, or the answered ones, the latest first."""
    feed, alerts = pipeline.feed, by_importance(pipeline.feed.alerts().values())
    reviewed = [(alert, feed.reviews.get(_subject(alert))) for alert in alerts]
    done = sorted(((alert, review) for alert, review in reviewed if review), key=lambda pair: -pair[1].time)
    chosen = done if answered else [(alert, review) for alert, review in reviewed if review is None]
    return reply(
        {
            "has_detector": any(summary.flagged is not None for summary in feed.summaries()),
            "also_taught": [s.operator for s in feed.summaries() if s.flagged is None and s.takes_labels],
            "open": len(alerts) - len(done),
            "answered": len(done),
            "alerts": [_describe(alert) | {"review": review} for alert, review in chosen[:_LISTED]],
        }
    )


@router.get("/alerts/rows")
def alert_rows(pipeline: LivePipeline, key: Annotated[str, Query(alias="alert")]) -> Response:
    """The oddest records of an alert, as far as they are recent."""
    ids = texts(_find(pipeline, key).ids)
    found = find_records(pipeline, ids)
    return reply(
        {"rows": [found[each].shown() for each in ids if each in found], "older": len(ids) - len(found)}
    )


@router.post("/alerts/verdict")
def give_verdict(pipeline: LivePipeline, body: Verdict) -> Response:
    """Labels an alert's oddest records. The labels are learned but not scored."""
    alert = _find(pipeline, body.alert)
    review = Review(subject=_subject(alert), label=None, rows=alert.count, who=body.who)
    if body.verdict is None:
        return reply({"review": pipeline.feed.reviews.send(review)})
    normal = _normal_labels(pipeline, alert.operator)
    if body.verdict == "confirmed" and not normal.are_anomalies(np.array([body.label], object))[0]:
        raise HTTPException(
            422, f"to this model {body.label!r} means that nothing is wrong; name it otherwise"
        )
    review.verdict, review.label = body.verdict, body.label if body.verdict == "confirmed" else normal.example
    found = find_records(pipeline, ids := texts(alert.ids))
    # A label that was given to one record alone stands.
    own = pipeline.feed.reviews.labelled_ids(review.subject)
    review.ids = [each for each in ids if each in own or each not in found or found[each].label is None]
    return reply({"review": pipeline.feed.reviews.send(review), "older": len(ids) - len(found)})


def count_open(feed: Feed) -> int:
    return sum(feed.reviews.get(_subject(alert)) is None for alert in feed.alerts().values())


def _subject(alert: Alert) -> str:
    return f"alert/{alert.alert}"


def _find(pipeline: Pipeline, key: str) -> Alert:
    if (alert := pipeline.feed.alerts().get(key)) is None:
        raise HTTPException(404, f"{key[:200]!r} is not among the recent alerts")
    return alert


def _describe(alert: Alert) -> dict[str, Any]:
    facts = {
        name: getattr(alert, name) for name in ("alert", "operator", "entity", "count", "score", "urgent")
    }
    words = {"headline": headline(alert), "span": span(alert), "reasons": reason_lines(alert.because)}
    return facts | words | {"ids": texts(alert.ids)}


def _normal_labels(pipeline: Pipeline, operator: str) -> NormalLabels:
    """By the stored model, since a guess could teach it that a dismissed alert was right."""
    try:
        return NormalLabels(pipeline.models.load(operator).predictor.learner.get_params()["normal"])
    except UserError as error:
        raise UserError(f"nothing was sent, as {error}; try again after its next snapshot") from error
