"""Writes docs/commands.md from the commands' own help: `python -m docs.write_commands`."""

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from driftmill.cli.main import driftmill

PAGE = Path(__file__).with_name("commands.md")
_SHARED_BY = 3
_INTRODUCTION = """\
# Commands

This page is generated from the commands' own help, which `driftmill COMMAND --help` prints. A command that
meets a mistake prints one line and exits with status 2."""

Option = tuple[str, str]
"""Its flags and its help."""


def page() -> str:
    commands = list(_subcommands(click.Context(driftmill, info_name="driftmill")))
    uses = Counter(option for context in commands for option in _options(context))
    shared = [option for option, count in uses.items() if count >= _SHARED_BY]
    parts = [_INTRODUCTION, _table(("Command", "Does"), map(_index_row, commands))]
    for context in commands:
        if not isinstance(context.command, click.Group):
            parts += _section(context, shared)
    return "\n\n".join([*parts, "## Shared options", _option_table(sorted(shared))]) + "\n"


def _subcommands(parent: click.Context) -> Iterator[click.Context]:
    if isinstance(group := parent.command, click.Group):
        for name in group.list_commands(parent):
            yield (context := click.Context(group.get_command(parent, name), parent, name))
            yield from _subcommands(context)


def _name(context: click.Context) -> str:
    return context.command_path.removeprefix("driftmill ")


def _options(context: click.Context) -> list[Option]:
    options = (each for each in context.command.params if isinstance(each, click.Option))
    return [record for each in options if (record := each.get_help_record(context))]


def _index_row(context: click.Context) -> tuple[str, str]:
    name, summary = _name(context), context.command.get_short_help_str(limit=200)
    if isinstance(context.command, click.Group):
        return f"`{name}`", summary
    return f"[`{name}`](#{name.replace(' ', '-')})", summary


def _section(context: click.Context, shared: list[Option]) -> Iterator[str]:
    command, options = context.command, _options(context)
    yield f"## {_name(context)}"
    yield f"```text\n{context.command_path} {' '.join(command.collect_usage_pieces(context))}\n```"
    yield inspect.cleandoc(command.help or "").replace("\b\n", "")
    if own := [option for option in options if option not in shared]:
        yield _option_table(own)
    if names := [f"`{flags.split()[0]}`" for flags, text in options if (flags, text) in shared]:
        yield f"[Shared options](#shared-options): {', '.join(names)}."


def _option_table(options: list[Option]) -> str:
    return _table(("Option", "Meaning"), ((f"`{flags}`", " ".join(text.split())) for flags, text in options))


def _table(header: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
    lines = ([cell.replace("|", r"\|") for cell in row] for row in (header, ("---", "---"), *rows))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
