"""`driftmill rule` and `driftmill class`."""

from typing import Any

import click
import msgspec

from driftmill.cli.control import sent
from driftmill.cli.options import json_option, pipeline_options
from driftmill.cli.tables import echo_table, moment
from driftmill.commands import AddRule, Command, Merge, Rename, WithdrawRule
from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.rules.rule import Rule, parse_condition
from driftmill.text import printable

_SHOWN_CHARACTERS = 200

_conditions = click.argument("where", metavar="CONDITION...", nargs=-1, required=True)


@click.group()
def rule() -> None:
    """Label records by their fields: preview, add, list and withdraw rules.

    \b
    A record must meet every CONDITION of a rule:
      port=53            equals
      proto=tcp,udp      one of
      port=1..1023       range; either end may be left out
      'host=web*'        prefix
      dst=10.0.0.0/8     CIDR
    """


@rule.command()
@_conditions
@pipeline_options
@json_option
def preview(config: Config, where: tuple[str, ...], as_json: bool) -> None:
    """Show the recent records that meet these conditions. Changes nothing."""
    from driftmill.kafka.rules import preview_rule

    found = preview_rule(config, _rule("preview", "preview", where))
    if as_json:
        click.echo(msgspec.json.encode(found))
        return
    lines = [f"{found.matched:,} of the last {found.rows:,} records match."]
    lines += [f"None of them has a field {name}." for name in found.absent_fields if found.rows]
    if found.labelled:
        labels = ", ".join(f"{count:,} {label}" for label, count in found.labelled.items())
        lines.append(f"These have labels already, which they keep: {labels}.")
    lines += [msgspec.json.encode(each["record"]).decode()[:_SHOWN_CHARACTERS] for each in found.examples]
    click.echo("\n".join(map(printable, lines)))


@rule.command()
@click.argument("rule_name", metavar="RULE")
@_conditions
@click.option("--label", help="What it calls the records [default: RULE].")
@click.option("--future", is_flag=True, help="Go on labelling records as they come.")
@sent
def add(rule_name: str, where: tuple[str, ...], label: str | None, future: bool, **options: Any) -> Command:
    """Label a sample of the recent records that meet these conditions."""
    return AddRule(rule=_rule(rule_name, rule_name if label is None else label, where, future), **options)


@rule.command()
@click.argument("rule_name", metavar="RULE")
@sent
def withdraw(rule_name: str, **options: Any) -> Command:
    """End a rule, and unlearn its labels."""
    return WithdrawRule(name=rule_name, **options)


@rule.command("list")
@pipeline_options
@json_option
def list_all(config: Config, as_json: bool) -> None:
    """List the rules in force."""
    from driftmill.kafka.rules import list_rules

    rules = list_rules(config)
    if as_json:
        click.echo(msgspec.json.encode({"rules": rules}))
    elif not rules:
        click.echo("There is no rule. `driftmill rule add` makes one.")
    else:
        rows = [
            {
                "rule": each.rule.name,
                "label": each.rule.label,
                "where": " ".join(map(str, each.rule.where)),
                "future": "yes" if each.rule.future else "no",
                "labels": each.labels,
                "who": each.who,
                "when": moment(each.when),
            }
            for each in rules
        ]
        echo_table(list(rows[0]), rows)


def _rule(name: str, label: str, where: tuple[str, ...], future: bool = False) -> Rule:
    conditions = [msgspec.to_builtins(parse_condition(text)) for text in where]
    try:
        return msgspec.convert({"name": name, "label": label, "where": conditions, "future": future}, Rule)
    except msgspec.ValidationError as error:
        if "$.name" in str(error):
            raise UserError(f"{name!r} cannot name a rule: use up to 64 letters, digits and . _ -") from error
        raise UserError(f"not a rule: {error}") from error


@click.group("class")
def classes() -> None:
    """Rename and merge classes, on a running pipeline."""


@classes.command()
@click.argument("old")
@click.argument("new")
@sent
def rename(**options: Any) -> Command:
    """Give a class another name. Later labels may use either."""
    return Rename(**options)


@classes.command()
@click.argument("classes", metavar="CLASS...", nargs=-1, required=True)
@click.option("--into", metavar="CLASS", required=True, help="The name that they all have from now on.")
@sent
def merge(**options: Any) -> Command:
    """Make several classes one. This cannot be undone."""
    return Merge(**options)
