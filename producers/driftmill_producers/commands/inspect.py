"""driftmill inspect"""

import json
from typing import TYPE_CHECKING

import click
import msgspec

from driftmill.cli.options import json_option, pipeline_options
from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.text import printable
from driftmill_producers.commands.options import File, optional_file_options

if TYPE_CHECKING:
    from driftmill_producers.survey import Survey
    from driftmill_producers.topic_source import TopicSource

_MESSAGES = 10_000
_CLASSES_SHOWN = 25
_WORDS_SHOWN = 4
_WORD_WIDTH = 64


@click.command()
@click.option("--topic", metavar="TOPIC", help="Read this topic's newest messages instead of a file.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Read N rows of a file, or N messages of a topic [default: every row; {_MESSAGES:,} messages].",
)
@optional_file_options
@pipeline_options
@json_option
def inspect(file: File, topic: str | None, limit: int | None, config: Config, as_json: bool) -> None:
    """Show how a file or a topic is read: its format, label and columns, and what looks wrong.

    FILE may be gzipped, or - for standard input. A topic is read as a worker with the same config would
    read it, but in no consumer group and committing nothing.
    """
    from driftmill_producers.survey import Survey

    if bool(file.name) == bool(topic):
        raise click.UsageError("give either a FILE or --topic TOPIC")
    survey = Survey(
        _open_topic(config, topic, file, limit) if topic else file.open(config.fields, limit=limit)
    )
    lines = [json.dumps(survey.as_json())] if as_json else [*_summary(survey), "", *_columns(survey)]
    click.echo("\n".join(map(printable, lines)))


def _open_topic(config: Config, topic: str, flags: File, limit: int | None) -> "TopicSource":
    from driftmill_producers.topic_source import TopicSource

    if flags.separator or flags.decimal or flags.header is not None or flags.encoding != "utf-8":
        raise UserError("--encoding, --separator, --header and --decimal are for files, not topics")
    fields = msgspec.structs.replace(flags.over(config.fields), label=flags.label or config.fields.label)
    return TopicSource(config, topic, fields, limit or _MESSAGES)


def _summary(survey: "Survey") -> list[str]:
    source = survey.source
    lines = [f"format    {'; '.join([source.format, *source.notes])}", f"rows      {survey.rows:,}"]
    if source.passed_over:
        kinds = ", ".join(f"{kind} {count:,}" for kind, count in source.passed_kinds.most_common())
        lines.append(f"          and {source.passed_over:,} other events, passed over: {kinds}")
    lines.append(f"rejected  {source.rejected:,}")
    for reject in source.first_rejects:
        place = " ".join(f"{key} {value}" for key, value in reject.items() if key != "cause")
        lines.append(f"          {place}: {reject['cause']}")
    lines.append(f"label     {source.label or 'none'} ({source.label_reason})")
    classes = survey.classes.most_common(_CLASSES_SHOWN)
    if source.label and (unlabelled := survey.rows - survey.labelled):
        classes.append(("(no label)", unlabelled))
    lines += [f"{count:>19,} {count / survey.rows:6.1%}  {name}" for name, count in classes]
    if len(survey.classes) > _CLASSES_SHOWN:
        lines.append(f"          and {len(survey.classes) - _CLASSES_SHOWN} rarer classes")
    return lines + [f"warning   {warning}" for warning in survey.warnings]


def _columns(survey: "Survey") -> list[str]:
    width = min(max(map(len, ["column", *survey.columns])), 40)
    lines = [f"{'column':{width}}  read as     missing  values"]
    for name, column in survey.columns.items():
        missing = "" if column.kind == "ignored" else f"{survey.missing(column):,}"
        lines.append(f"{name:{width}}  {column.kind:8} {missing:>10}  {_describe(survey, name)}")
    return lines


def _describe(survey: "Survey", name: str) -> str:
    column = survey.columns[name]
    if column.kind == "ignored":
        return f"({survey.why_ignored(name)})"
    parts = [f"{column.low:g} to {column.high:g}"] if column.numbers else []
    parts += [_clipped(word) for word, _ in column.values.most_common(_WORDS_SHOWN)]
    parts += ["..."] if len(column.values) > _WORDS_SHOWN else []
    return ", ".join(parts) + (" (derived)" if name in survey.derived else "")


def _clipped(word: str) -> str:
    return word if len(word) <= _WORD_WIDTH else f"{word[: _WORD_WIDTH - 3]}..."
