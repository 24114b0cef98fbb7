"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from driftmill.config import DEFAULT_BROKER, DEFAULT_NAME, load_config

broker_option = click.option(
    "--broker", metavar="HOST:PORT", envvar="DRIFTMILL_BROKER", help=f"Kafka [default: {DEFAULT_BROKER}]."
)
name_option = click.option("--name", help=f"The pipeline, and its topics' prefix [default: {DEFAULT_NAME}].")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
task_option = click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="With regression, labels are numbers and predictions have intervals [default: classification].",
)
time_option = click.option(
    "--time",
    metavar="FIELD",
    help="The event time: Unix seconds, ms, us or ns, or ISO text. Turns context on.",
)
entity_option = click.option(
    "--entity",
    "entities",
    metavar="FIELD",
    multiple=True,
    help="A host, card or machine whose past gives each row context. Repeatable, the actor first.",
)
text_option = click.option(
    "--text",
    metavar="FIELD",
    multiple=True,
    help="Learn this field from its words and character runs. Sentences are found unasked. Repeatable.",
)
carry_option = click.option(
    "--carry", metavar="FIELD", multiple=True, help="Repeat this field in each prediction. Repeatable."
)
probabilities_option = click.option(
    "--probabilities",
    is_flag=True,
    default=None,
    help="Add each class's probability to a classifier's predictions.",
)
ENCODING_KEYS = ("record", "protobuf", "protobuf_message")


def encoding_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags of `ENCODING_KEYS`."""
    for flag, metavar, text in [
        ("--protobuf-message", "TYPE", "The records' type, if the descriptor file has several."),
        (
            "--protobuf",
            "FILE",
            "Read Protobuf records by this descriptor file, from protoc --descriptor_set_out.",
        ),
        ("--record", "PATH", "The dotted path to the record in each message, or . to unwrap nothing."),
    ]:
        command = click.option(flag, metavar=metavar, help=text)(command)
    return command


POSITIVE_KEYS = ("positive", "want_precision", "want_recall", "want_share")


def positive_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags of `POSITIVE_KEYS`."""
    for flag, text in [
        ("--want-share", "Predict the positive class for this share of the rows, the likeliest."),
        ("--want-recall", "Find this share of the positive class, with as few false alarms as can be."),
        ("--want-precision", "Find as much of the positive class as can be at this precision, such as 0.9."),
    ]:
        command = click.option(flag, type=float, metavar="F", help=text)(command)
    text = "The class to look for. Adds its ROC AUC, average precision and precision to the scores."
    return click.option("--positive", metavar="CLASS", help=text)(command)


def pipeline_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --config, --broker and --name, and hands the command the resulting `config`."""

    @click.option(
        "--config", "config_path", type=click.Path(path_type=Path), help="The pipeline's TOML file."
    )
    @broker_option
    @name_option
    @functools.wraps(command)
    def with_config(config_path: Path | None, broker: str | None, name: str | None, **options: Any) -> Any:
        return command(config=load_config(config_path, broker=broker, name=name), **options)

    return with_config
