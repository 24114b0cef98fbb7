"""driftmill inspect"""

import json
from typing import TYPE_CHECKING

import click

from driftmill.cli.options import json_option
from driftmill.text import printable
from driftmill_producers.commands.options import File, file_options

if TYPE_CHECKING:
    from driftmill_producers.survey import Survey

_CLASSES_SHOWN = 25
_WORDS_SHOWN = 4
_WORD_WIDTH = 64


@click.command()
@file_options
@json_option
def inspect(file: File, as_json: bool) -> None:
    """Show how a file is read: its format, label and columns.

    FILE may be gzipped, or - for standard input.
    """
    from driftmill_producers.survey import Survey

    survey = Survey(file.open())
    lines = [json.dumps(survey.as_json())] if as_json else [*_summary(survey), "", *_columns(survey)]
    click.echo("\n".join(map(printable, lines)))


def _summary(survey: "Survey") -> list[str]:
    source = survey.source
    lines = [f"format    {'; '.join([source.format, *source.notes])}", f"rows      {survey.rows:,}"]
    if source.passed_over:
        lines.append(f"          and {source.passed_over:,} other events, passed over")
    lines.append(f"rejected  {source.rejects.count:,}")
    lines += [f"          line {line}: {cause}" for line, cause in source.rejects.first]
    lines.append(f"label     {source.label or 'none'} ({source.label_reason})")
    classes = survey.classes.most_common(_CLASSES_SHOWN)
    if source.label and (unlabelled := survey.rows - survey.classes.total()):
        classes.append(("(no label)", unlabelled))
    lines += [f"{count:>19,} {count / survey.rows:6.1%}  {name}" for name, count in classes]
    if len(survey.classes) > _CLASSES_SHOWN:
        lines.append(f"          and {len(survey.classes) - _CLASSES_SHOWN} rarer classes")
    return lines + [f"warning   {warning}" for warning in survey.warnings()]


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
    return ", ".join(parts) + (" (derived)" if column.is_derived else "")


def _clipped(word: str) -> str:
    return word if len(word) <= _WORD_WIDTH else f"{word[: _WORD_WIDTH - 3]}..."
