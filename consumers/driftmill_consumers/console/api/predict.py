"""POST /api/predict. It reads its own body, since a schema check would cost more than a prediction."""

import json
import warnings
from typing import Any

from fastapi import HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from driftmill.errors import UserError
from driftmill.kafka.model_store import StoredModel
from driftmill_consumers.console.gate import MOST_BODY_BYTES
from driftmill_consumers.console.pipeline import Pipeline
from driftmill_consumers.console.replies import reply

MOST_RECORDS = 10_000
_SMALL_BYTES = 8192
_SHAPE = 'the body must be like {"records": [{"FIELD": VALUE}]}'
_OPTIONS = {"operator": (str, "text"), "probabilities": (bool, "true or false")}
_BODY = {
    "type": "object",
    "required": ["records"],
    "additionalProperties": False,
    "properties": {
        "records": {"type": "array", "items": {"type": "object"}, "maxItems": MOST_RECORDS},
        "operator": {"type": "string", "description": "By default the champion, or else the first operator."},
        "probabilities": {"type": "boolean", "description": "By default as the operator is configured."},
    },
}
_ANSWER = {
    "type": "object",
    "required": ["predictions", "model"],
    "properties": {
        "predictions": {"type": "array", "items": {"type": "object"}, "description": "As on the topic."},
        "model": {"type": "object", "description": "Its `operator`, its `version`, and when it was `saved`."},
        "warnings": {"type": "array", "items": {"type": "string"}},
    },
}
DESCRIPTION = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": _BODY}}},
    "responses": {
        "200": {
            "description": "One prediction a record.",
            "content": {"application/json": {"schema": _ANSWER}},
        },
        "400": {"description": "The body is not JSON."},
        "404": {"description": "The pipeline has no such operator."},
        "413": {"description": f"Over {MOST_BODY_BYTES:,} bytes or {MOST_RECORDS:,} records."},
        "422": {"description": "The body has another shape, or a record cannot be read."},
        "503": {"description": "No trained model is stored yet, or Kafka is away and none is loaded."},
    },
}


async def predict(request: Request) -> Response:
    """Predicts records with an operator's newest stored model. It learns nothing."""
    pipeline, data = request.app.state.pipeline, await request.body()
    if len(data) > _SMALL_BYTES:
        return await run_in_threadpool(lambda: _load_and_answer(pipeline, _parse(data)))
    body = _parse(data)
    stored = pipeline.models.loaded.get(body.get("operator") or _default_operator(pipeline))
    # Handing a few records to a thread takes longer than predicting them.
    if stored is None or not pipeline.models.in_use.acquire(blocking=False):
        return await run_in_threadpool(_load_and_answer, pipeline, body)
    try:
        return _answer(stored, body)
    finally:
        pipeline.models.in_use.release()


def _parse(data: bytes) -> dict[str, Any]:
    try:
        body = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not JSON: {str(error)[:200]}") from error
    if not isinstance(body, dict) or not isinstance(records := body.get("records"), list):
        raise HTTPException(422, _SHAPE)
    if len(records) > MOST_RECORDS:
        raise HTTPException(413, f"a request may have {MOST_RECORDS:,} records at most, not {len(records):,}")
    for key in body.keys() - {"records"}:
        if key not in _OPTIONS:
            raise HTTPException(422, f"{key[:100]!r} is none of records, {', '.join(_OPTIONS)}")
        if not isinstance(body[key], _OPTIONS[key][0] | None):
            raise HTTPException(422, f"`{key}` must be {_OPTIONS[key][1]}")
    for place in (place for place, record in enumerate(records) if not isinstance(record, dict)):
        raise HTTPException(422, f"record {place} is not an object; {_SHAPE}")
    return body


def _operators(pipeline: Pipeline) -> list[str]:
    configured = pipeline.config.resolved_operators() if pipeline.config.operators else []
    return (
        pipeline.feed.operators
        or [operator.name for operator in configured]
        or [summary.operator for summary in pipeline.feed.summaries()]
        or pipeline.models.stored
    )


def _default_operator(pipeline: Pipeline) -> str:
    return pipeline.feed.champion or next(iter(_operators(pipeline)), "")


def _load_and_answer(pipeline: Pipeline, body: dict[str, Any]) -> Response:
    if not pipeline.models.loaded:
        pipeline.feed.require_kafka()
        pipeline.models.require_kafka()
    if not (known := _operators(pipeline)):
        raise HTTPException(
            503, "no model is stored yet; start a worker with `driftmill run`, and send records"
        )
    if (name := body.get("operator") or _default_operator(pipeline)) not in known:
        raise HTTPException(404, f"the pipeline has no operator {name[:100]!r}, only {', '.join(known)}")
    try:
        stored = pipeline.models.loaded.get(name) or pipeline.models.load(name)
    except UserError as error:
        hint = "" if name in pipeline.models.stored else "; a worker stores one soon after it gets records"
        raise HTTPException(503, f"{error}{hint}") from error
    with pipeline.models.in_use:
        return _answer(stored, body)


def _answer(stored: StoredModel, body: dict[str, Any]) -> Response:
    if not stored.predictor.model.is_fitted:
        remedy = "labels" if stored.predictor.task.needs_labels else "records"
        raise HTTPException(
            503,
            f"the stored model of {stored.operator} has learned nothing yet; send {remedy}, and ask again",
        )
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        try:
            predictions = stored.model.predict_details(body["records"], body.get("probabilities"))
        except (UserError, UnicodeError, RecursionError) as error:
            raise HTTPException(422, str(error)) from error
    model = {"operator": stored.operator, "version": stored.offset, "saved": stored.time}
    said = list(dict.fromkeys(str(each.message) for each in caught if each.category is UserWarning))
    return reply({"predictions": predictions, "model": model} | ({"warnings": said} if said else {}))
