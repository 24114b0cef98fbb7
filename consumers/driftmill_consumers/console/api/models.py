"""The operators side by side, their versions, and the commands that change them."""

from fastapi import APIRouter, Response

from driftmill.commands import Merge, Promote, Rename, Rollback, Save
from driftmill.kafka.control import read_receipts
from driftmill.scores import OTHER
from driftmill.wire.history import SCHEDULE
from driftmill_consumers.console.api.common import Signed, Text, obey
from driftmill_consumers.console.api.overview import figures
from driftmill_consumers.console.pipeline import LivePipeline
from driftmill_consumers.console.replies import reply
from driftmill_consumers.summary import Summary, class_order

_OUTCOMES_READ, _COMMANDS_LISTED = 2000, 30

router = APIRouter(tags=["models"])


class Reasoned(Signed):
    why: str = ""


class Promotion(Reasoned):
    operator: str


class Reversal(Reasoned):
    operator: str
    to: int


class Renaming(Reasoned):
    """With `merge`, `new` is a class that exists, and the two become one."""

    old: Text
    new: Text
    merge: bool = False


@router.get("/models")
def list_models(pipeline: LivePipeline) -> Response:
    """Each operator's scores, classes and versions, and the latest commands."""
    receipts = read_receipts(pipeline.config, _OUTCOMES_READ)
    asked = [each for each in receipts if each.command.get("who") != SCHEDULE][-_COMMANDS_LISTED:]
    operators = [
        figures(each) | {"classes": _classes(each), "versions": pipeline.models.versions(each.operator)[::-1]}
        for each in pipeline.feed.summaries()
    ]
    commands = [each.command | {"done": each.is_done, "outcome": each.summary} for each in asked[::-1]]
    return reply({"champion": pipeline.feed.champion or None, "operators": operators, "commands": commands})


@router.post("/models/promote")
def promote(pipeline: LivePipeline, body: Promotion) -> Response:
    """Makes an operator the champion."""
    return obey(pipeline.config, Promote, body.model_dump())


@router.post("/models/rollback")
def roll_back(pipeline: LivePipeline, body: Reversal) -> Response:
    """Saves a version, then puts an earlier one in the place of an operator's model."""
    return obey(pipeline.config, Rollback, body.model_dump())


@router.post("/models/save")
def save(pipeline: LivePipeline, body: Reasoned) -> Response:
    """Adds every operator's model to the history."""
    return obey(pipeline.config, Save, body.model_dump())


@router.post("/models/rename")
def rename_class(pipeline: LivePipeline, body: Renaming) -> Response:
    """Renames a class, or merges it into another, on every operator."""
    signed = {"who": body.who, "why": body.why}
    if body.merge:
        return obey(pipeline.config, Merge, signed | {"classes": [body.old], "into": body.new})
    return obey(pipeline.config, Rename, signed | {"old": body.old, "new": body.new})


def _classes(summary: Summary) -> list[dict[str, object]]:
    if summary.flagged is not None:
        return []
    classes: list[dict[str, object]] = []
    for name in sorted(summary.confusion.keys() - {OTHER}, key=class_order):
        guesses, called = summary.confusion[name], sum(row[name] for row in summary.confusion.values())
        shares = {
            "recall": guesses[name] / guesses.total() if guesses.total() else None,
            "precision": guesses[name] / called if called else None,
        }
        classes.append({"name": name, "scored": guesses.total(), **shares})
    return classes
