"""One recent record: what it held, what was predicted, and why."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, HTTPException, Query, Response

from driftmill import limits
from driftmill.alerts.text import reason_lines
from driftmill.errors import UserError
from driftmill.events import LabelRequest, Prediction
from driftmill.model.context_view import with_context
from driftmill.rows import as_text
from driftmill.tasks.cluster_text import trait_text
from driftmill_consumers.console.api.overview import kind_of
from driftmill_consumers.console.lookup import LOOK_BACK_ROWS, Found, find_predictions, find_records
from driftmill_consumers.console.pipeline import LivePipeline, Pipeline
from driftmill_consumers.console.replies import reply
from driftmill_consumers.labelling.card import Card, make_card
from driftmill_consumers.labelling.menu import Menu
from driftmill_consumers.summary import Summary

router = APIRouter(tags=["records"])


@router.get("/record")
def look_up(
    pipeline: LivePipeline, row_id: Annotated[str, Query(alias="id", max_length=limits.NAME_LENGTH)]
) -> Response:
    """The newest record of this id, its label, and each operator's prediction as it was sent."""
    if (found := find_records(pipeline, [row_id]).get(row_id)) is None:
        raise HTTPException(404, f"none of the latest {LOOK_BACK_ROWS:,} records has the id {row_id!r}")
    summaries = pipeline.feed.summaries()
    sent = find_predictions(pipeline, row_id, [each.operator for each in summaries])
    predictions = [
        _describe(sent[each.operator], each, found) | {"today": _explain(pipeline, each, found)}
        for each in summaries
        if each.operator in sent
    ]
    return reply(found.shown() | {"partition": found.partition, "predictions": predictions})


def _describe(sent: Prediction, summary: Summary, found: Found) -> dict[str, Any]:
    reasons = reason_lines(sent.because or [])
    for profile in summary.cluster_profiles.get(found.partition, []):
        if profile.cluster == sent.prediction:
            reasons += map(trait_text, profile.traits)
    text = None if sent.prediction is None else as_text(sent.prediction)
    return {"shows": kind_of(summary), "sent": sent, "text": text, "reasons": reasons}


def _explain(pipeline: Pipeline, summary: Summary, found: Found) -> Card | None:
    """A classifier's message holds no grounds, so its newest stored model is asked for its own."""
    if kind_of(summary) not in ("classes", "numbers"):
        return None
    try:
        predictor = pipeline.models.load(summary.operator).predictor
    except UserError:
        return None
    task, model = predictor.task, predictor.model
    if not model.is_fitted:
        return None
    rows = with_context(found.batch, task.wants_context).rows
    with pipeline.models.in_use:
        said = task.predict(model, rows, inference := model.infer(rows))
        record = msgspec.Raw(msgspec.json.encode(found.record))
        request = LabelRequest("", summary.operator, "", record, said.predictions[0], said.confidences[0])
        task.explain([request], model, rows, inference)
    return make_card(request, Menu(), 0)
