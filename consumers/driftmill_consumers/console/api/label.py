"""Label requests, one at a time for each tab."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Response
from pydantic import StringConstraints

from driftmill.errors import UserError
from driftmill.rows import as_text
from driftmill_consumers.console.api.common import Signed
from driftmill_consumers.console.pipeline import AnyPipeline, LivePipeline
from driftmill_consumers.console.replies import reply
from driftmill_consumers.labelling.session import Session

router = APIRouter(tags=["label"])


class Tab(Signed):
    """`tab` is any name that the client makes up for its session."""

    tab: Annotated[str, StringConstraints(min_length=1, max_length=64)]


class Action(Tab):
    """`id` is the record that the person saw, and `label` is what they typed or chose."""

    action: Literal["show", "answer", "agree", "skip", "undo", "amend"] = "show"
    id: str = ""
    label: str = ""


@router.post("/label")
def act(pipeline: LivePipeline, body: Action) -> Response:
    """Does the action, and gives the request to show next. Asking again keeps the claim on it."""
    with pipeline.tabs.session(body.tab, body.who) as session:
        try:
            said = _do(session, body)
        except UserError as error:
            raise HTTPException(422, str(error)) from error
        card = session.current()
        if card:
            # JavaScript would round a long number.
            card.id = as_text(card.id)
        history = [
            {"id": as_text(step.id), "label": None if step.label is None else as_text(step.label)}
            for step in reversed(session.history)
        ]
        return reply({"said": said, "card": card, "history": history, "done": session.done})


@router.post("/label/leave")
def leave(pipeline: AnyPipeline, body: Tab) -> Response:
    """Ends the session, and leaves its request to others."""
    pipeline.tabs.leave(body.tab, body.who)
    return reply({})


def _do(session: Session, body: Action) -> str | None:
    if body.action == "show":
        return None
    if body.action == "undo":
        return session.undo()
    if body.action == "amend":
        return session.amend(body.id, body.label)
    # After a restart or a long pause, the session has moved on to a record that the person has not seen.
    if (card := session.current()) is None or as_text(card.id) != body.id:
        return f"Not sent: record {body.id[:100]} is no longer yours to label."
    if body.action == "answer":
        return session.answer(body.label)
    return session.agree() if body.action == "agree" else session.skip()
