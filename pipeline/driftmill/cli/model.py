"""`driftmill model`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from driftmill.cli.control import history, promote, rollback, save
from driftmill.cli.options import json_option, pipeline_options
from driftmill.cli.tables import echo_table, moment
from driftmill.config import Config, Name
from driftmill.errors import UserError
from driftmill.text import printable

if TYPE_CHECKING:
    from driftmill.tasks.base import Predictor
    from driftmill.wire.saved import Description

_partition_option = click.option(
    "--partition", type=click.IntRange(0), default=0, help="Whose copy of the model to take [default: 0]."
)


@click.group(commands=[history, promote, rollback, save])
def model() -> None:
    """List, show, export, import, reset, promote and roll back the operators' models."""


@model.command("list")
@pipeline_options
@json_option
def list_models(config: Config, as_json: bool) -> None:
    """List the newest snapshot of each operator and partition."""
    from driftmill.runtime.stored_models import newest_snapshots

    models = []
    for name, partition, saved in newest_snapshots(config):
        facts: dict[str, Any] = {"operator": name, "partition": partition, "learner": "(damaged)"}
        if saved:
            operator = saved.description.operator
            facts["learner"] = operator.learner if operator else "(reset)"
            facts |= {"offset": saved.description.offset, "bytes": len(saved.compressed)}
            facts["saved"] = moment(saved.description.time)
        models.append(facts)
    if as_json:
        click.echo(msgspec.json.encode({"models": models}))
        return
    echo_table(("operator", "partition", "learner", "offset", "bytes", "saved"), models)


@model.command()
@click.argument("source", metavar="OPERATOR|FILE")
@_partition_option
@pipeline_options
@json_option
def show(config: Config, source: str, partition: int, as_json: bool) -> None:
    """Describe an operator's model, or a model file."""
    from driftmill.events import ClusterProfile
    from driftmill.models import read_predictor
    from driftmill.tasks.cluster_text import profile_lines

    is_file = Path(source).is_file() or "/" in source
    predictor, description = read_predictor(Path(source)) if is_file else _stored(config, source, partition)
    assert description.operator is not None
    facts = {
        "learner": description.operator.learner,
        "task": predictor.task.name,
        "saved": moment(description.time),
        "settings": predictor.learner.get_params(),
        "fields": predictor.model.field_names,
        **predictor.task.describe(predictor.model),
    }
    if as_json:
        click.echo(msgspec.json.encode(facts))
        return
    profiles = msgspec.convert(facts.pop("cluster_profiles", []), list[ClusterProfile])
    for key, value in facts.items():
        if isinstance(value, dict):
            value = [f"{name}={setting!r}" for name, setting in value.items()]
        parts = value if isinstance(value, list) else [value]
        click.echo(
            f"{key:10}" + ("\n" + " " * 10 if key == "rules" else ", ").join(printable(str(p)) for p in parts)
        )
    for line in profile_lines(profiles):
        click.echo(line)


@model.command("export")
@click.argument("operator")
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path, dir_okay=False))
@_partition_option
@pipeline_options
def export_model(config: Config, operator: str, path: Path, partition: int) -> None:
    """Write an operator's model, as of its newest snapshot, to a file."""
    from driftmill.models import write_predictor

    predictor, description = _stored(config, operator, partition)
    assert description.operator is not None
    if not predictor.model.is_fitted:
        raise UserError(
            f"{operator} had learned nothing by its snapshot of {moment(description.time)}; "
            "wait for the next one, or stop the workers, which writes one"
        )
    write_predictor(path, predictor, description.operator.learner, description.fields)
    click.echo(f"Wrote {path}, from the snapshot of {moment(description.time)}.")


@model.command("import")
@click.argument("operator")
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path, dir_okay=False))
@pipeline_options
def import_model(config: Config, operator: str, path: Path) -> None:
    """Replace an operator's model with a file's. Stop the workers first."""
    from driftmill.models import read_predictor
    from driftmill.runtime.stored_models import replace_model

    try:
        msgspec.convert(operator, Name)
    except msgspec.ValidationError as error:
        raise UserError(f"{operator!r} cannot be an operator's name") from error
    predictor, description = read_predictor(path)
    if replace_model(config, operator, description.operator, predictor):
        click.echo(f"{operator} will go on with the model from {path}.")
    else:
        click.echo(f"{operator} is a new name: an operator added under it starts with the model from {path}.")


@model.command()
@click.argument("operator")
@pipeline_options
def reset(config: Config, operator: str) -> None:
    """Drop an operator's model for good. Stop the workers first."""
    from driftmill.runtime.stored_models import replace_model

    replace_model(config, operator, None, None)
    click.echo(f"{printable(operator)} will go on with no model.")


def _stored(config: Config, name: str, partition: int) -> tuple["Predictor", "Description"]:
    from driftmill.models import load_state
    from driftmill.runtime.stored_models import newest_snapshot

    saved = newest_snapshot(config, name, partition)
    stored = load_state(saved)
    return getattr(stored, "predictor", stored), saved.description
