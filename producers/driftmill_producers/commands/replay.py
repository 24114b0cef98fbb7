"""`driftmill replay`: plays a file or a data set onto a pipeline's records topic."""

import json
import math
import signal
import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from driftmill.cli.options import json_option, pipeline_options
from driftmill.config import Config, OperatorConfig
from driftmill.errors import UserError
from driftmill.text import printable
from driftmill_producers.commands.options import (
    File,
    limit_option,
    reading_options,
    shuffle_option,
    wants_numbers,
    warn,
    warn_of_rejects,
)

if TYPE_CHECKING:
    from driftmill_producers.replay.job import Replay, Tally

_POSITIVE = click.FloatRange(0, min_open=True)


@click.command()
@pipeline_options
@click.option(
    "--labels",
    type=click.Choice(["all", "requested", "none"]),
    default="all",
    show_default=True,
    help="Send every label, only those that the pipeline asks for, or none.",
)
@click.option("--rate", type=_POSITIVE, metavar="N", help="Rows a second [default: as fast as possible].")
@click.option("--speed", type=_POSITIVE, metavar="X", help="Follow the file's timestamps, X times as fast.")
@click.option(
    "--lead",
    type=click.IntRange(1, 200_000),
    metavar="ROWS",
    help="With requested labels, keep within this many rows of the predictions.",
)
@limit_option
@click.option("--loop", is_flag=True, help="Start again at the end of the file.")
@shuffle_option
@click.option(
    "--label-delay",
    type=click.IntRange(0, 1_000_000),
    default=0,
    metavar="ROWS",
    help="Send labels this late.",
)
@click.option(
    "--label-noise",
    type=click.FloatRange(0, 1),
    default=0.0,
    metavar="F",
    help="Make this share of labels wrong.",
)
@click.option(
    "--format",
    type=click.Choice(["json", "arrow"]),
    default="json",
    show_default=True,
    help="A JSON object for each row, or Arrow blocks of many.",
)
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="With regression, the label is read as a number [default: as the config's first operator].",
)
@json_option
@reading_options
def replay(
    config: Config, file: File, shuffle: int | None, task: str | None, as_json: bool, **options: Any
) -> None:
    """Send a file's rows to the pipeline, with their labels or answering its requests."""
    _refuse_conflicts(shuffle, options)
    _on_signals(signal.default_int_handler)
    from driftmill_producers.replay.job import Plan, Replay

    plan = Plan(seed=shuffle or 0, **options)
    operator = OperatorConfig(task=task) if task else config.resolved_operators()[0]
    source = file.open(config.fields, shuffle, plan.limit, bool(operator.task) and wants_numbers(operator))
    job = Replay(config, source, plan)
    _on_signals(job.interrupt)
    tally = _run_with_progress_bar(job, plan.limit) if sys.stderr.isatty() else job.run()
    warn_of_rejects(source)
    if tally.unpredicted and not job.is_interrupted:
        warn(f"the last {tally.unpredicted:,} rows had no prediction yet; is `driftmill run` running?")
    if as_json:
        click.echo(json.dumps(asdict(tally) | {"label": source.label, "rejected": source.rejects.count}))
        return
    taken = f"label {source.label} ({source.label_reason})" if source.label else "no label"
    asked = f" for {tally.requests:,} requests" if plan.labels == "requested" else ""
    click.echo(printable(f"{source.name}: {source.format}, {taken}"))
    click.echo(
        f"Sent {tally.rows:,} rows to {config.topic_names().records}, and {tally.labels:,} labels{asked}."
    )


def _on_signals(handler: Callable[..., None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def _run_with_progress_bar(job: "Replay", rows: int | None) -> "Tally":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), "{task.completed:,} rows, {task.fields[labels]:,} labels", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=rows, labels=0)
        return job.run(lambda tally: progress.update(task, completed=tally.rows, labels=tally.labels))


def _refuse_conflicts(shuffle: int | None, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise UserError(f"--{name.replace('_', '-')} must be a finite number")
    if options["speed"] and (options["rate"] or shuffle is not None):
        raise UserError(
            "--speed follows the file's own order and times, so it cannot go with --rate or --shuffle"
        )
    if options["lead"] and options["labels"] != "requested":
        raise UserError("--lead needs --labels requested, under which replay follows the predictions")
    if options["labels"] == "none" and (options["label_delay"] or options["label_noise"]):
        raise UserError("--labels none leaves no labels to delay or to make wrong")
