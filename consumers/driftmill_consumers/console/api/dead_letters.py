"""Messages that the pipeline refused."""

from fastapi import APIRouter, Response

from driftmill_consumers.console.pipeline import LivePipeline
from driftmill_consumers.console.replies import reply

router = APIRouter(tags=["dead letters"])


@router.get("/dead-letters")
def list_dead_letters(pipeline: LivePipeline) -> Response:
    """The newest dead letters counted by cause, the commonest first, with the start of a few of each."""
    causes, are_all = pipeline.feed.dead_letters()
    listed = [{"cause": cause, "count": count, "examples": letters[::-1]} for cause, count, letters in causes]
    return reply({"topic": pipeline.config.topic_names().dead_letters, "are_all": are_all, "causes": listed})
