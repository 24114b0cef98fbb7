"""Rules that label records."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, HTTPException, Response
from pydantic import Field

from driftmill.commands import AddRule, WithdrawRule
from driftmill.errors import UserError
from driftmill.kafka.rules import list_rules, preview_rule
from driftmill.rows import as_text
from driftmill.rules.rule import LABELS_A_RULE, MOST_CONDITIONS, Rule, parse_condition
from driftmill_consumers.console.api.common import Signed, Text, obey
from driftmill_consumers.console.pipeline import LivePipeline
from driftmill_consumers.console.replies import reply
from driftmill_consumers.labelling.card import readable_fields

router = APIRouter(tags=["rules"])


class Conditions(Signed):
    """Each is written as `f=53`, `f=tcp,udp`, `f=1..1023`, `f=web*` or `f=10.0.0.0/8`."""

    where: Annotated[list[str], Field(min_length=1, max_length=MOST_CONDITIONS)]


class NewRule(Conditions):
    name: str
    label: Text
    future: bool = False


class Withdrawal(Signed):
    name: str


@router.get("/rules")
def rules_in_force(pipeline: LivePipeline) -> Response:
    """Oldest first."""
    rules = [
        {"name": each.rule.name, "label": as_text(each.rule.label), "where": list(map(str, each.rule.where))}
        | {"future": each.rule.future, "who": each.who, "when": each.when, "labels": each.labels}
        for each in list_rules(pipeline.config)
    ]
    return reply({"rules": rules, "labels_a_rule": LABELS_A_RULE})


@router.post("/rules/preview")
def preview(pipeline: LivePipeline, body: Conditions) -> Response:
    """Tells which recent records meet the conditions. It changes nothing."""
    found = preview_rule(pipeline.config, _rule(body.where, "preview", "preview", False))
    found.examples = [
        {"id": as_text(each["id"]), "fields": readable_fields(each["record"])} for each in found.examples
    ]
    return reply(found)


@router.post("/rules")
def add(pipeline: LivePipeline, body: NewRule) -> Response:
    """Labels the recent records that meet the conditions and, with `future`, those to come."""
    rule = _rule(body.where, body.name.strip(), body.label, body.future)
    return obey(pipeline.config, AddRule, {"rule": rule, "who": body.who})


@router.post("/rules/withdraw")
def withdraw(pipeline: LivePipeline, body: Withdrawal) -> Response:
    """Ends a rule, and takes its labels back."""
    return obey(pipeline.config, WithdrawRule, body.model_dump())


def _rule(where: list[str], name: str, label: str, future: bool) -> Rule:
    try:
        fields = {"name": name, "label": label, "where": list(map(parse_condition, where)), "future": future}
        return msgspec.convert(fields, Rule)
    except UserError as error:
        raise HTTPException(422, str(error)) from error
    except msgspec.ValidationError as error:
        raise HTTPException(422, "a rule's name has up to 64 letters, digits, dots, dashes or _") from error
