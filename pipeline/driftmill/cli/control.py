"""The commands of `driftmill model` that work on a running pipeline."""

import functools
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click
import msgspec

from driftmill.cli.options import json_option, pipeline_options
from driftmill.cli.tables import echo_table, moment
from driftmill.commands import Command, Promote, Rollback, Save
from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.text import printable

if TYPE_CHECKING:
    from driftmill.kafka.control import Receipt
    from driftmill.wire.history import ModelVersion


def sent(make: Callable[..., Command]) -> Callable[..., None]:
    """Adds the options that all commands share, sends what `make` returns, and says how it went."""

    @click.option("--who", default="", help="For the record [default: your user name].")
    @click.option("--why", default="", help="For the record.")
    @click.option(
        "--wait",
        metavar="SECONDS",
        type=click.FloatRange(0),
        default=60.0,
        help="How long to wait for every partition to obey [default: 60].",
    )
    @pipeline_options
    @json_option
    @functools.wraps(make)
    def send(config: Config, wait: float, as_json: bool, **options: Any) -> None:
        from driftmill.kafka.control import send_command

        receipt = send_command(config, make(**options), wait)
        if as_json:
            click.echo(msgspec.json.encode(_facts(receipt)))
        if not receipt.is_done:
            raise UserError(printable(receipt.summary))
        if not as_json:
            click.echo(printable(f"Done: {receipt.summary}."))

    return send


@click.command()
@click.argument("operator")
@sent
def promote(**options: Any) -> Command:
    """Make an operator the champion of a running pipeline."""
    return Promote(**options)


@click.command()
@click.argument("operator")
@click.option(
    "--to", metavar="VERSION", type=click.IntRange(1), required=True, help="As `model history` lists it."
)
@sent
def rollback(**options: Any) -> Command:
    """Put an earlier version in the place of an operator's model, on a running pipeline."""
    return Rollback(**options)


@click.command()
@sent
def save(**options: Any) -> Command:
    """Add every operator's model to the history now, on a running pipeline."""
    return Save(**options)


@click.command()
@click.argument("operator")
@pipeline_options
@json_option
def history(config: Config, operator: str, as_json: bool) -> None:
    """List an operator's model versions, and its promotions and rollbacks."""
    from driftmill.kafka.control import read_receipts
    from driftmill.kafka.model_store import ModelStore

    with closing(ModelStore(config)) as store:
        if operator not in (known := store.operators()):
            raise UserError(
                f"the pipeline has no operator {operator!r}, only {', '.join(known) or 'none yet'}"
            )
        versions = store.versions(operator)
    receipts = [each for each in read_receipts(config) if each.command.get("operator") == operator]
    if as_json:
        listed = [_version_facts(each) for each in versions]
        click.echo(
            msgspec.json.encode(
                {"operator": operator, "versions": listed, "commands": list(map(_facts, receipts))}
            )
        )
        return
    if versions:
        echo_table(("version", "saved", "who", "bytes", "why"), map(_version_facts, versions))
    else:
        click.echo("No version yet. The first is saved as soon as a model has learned.")
    if receipts:
        click.echo()
        echo_table(("when", "who", "command", "outcome", "why"), map(_command_row, receipts))


def _version_facts(version: "ModelVersion") -> dict[str, Any]:
    why = "; ".join(filter(None, [version.why, "" if version.is_fitted else "it had learned nothing"]))
    return {
        "version": version.version,
        "saved": moment(version.time),
        "who": version.who,
        "bytes": version.bytes,
        "why": why,
    }


def _facts(receipt: "Receipt") -> dict[str, Any]:
    return receipt.command | {"done": receipt.is_done, "outcome": receipt.summary}


def _command_row(receipt: "Receipt") -> dict[str, Any]:
    facts = _facts(receipt)
    target = f" to {facts['to']}" if "to" in facts else ""
    return facts | {"when": moment(facts["when"]), "command": facts["command"] + target}
