"""`driftmill label`"""

import contextlib
import getpass
import sys

import click

from driftmill.cli.options import pipeline_options
from driftmill.config import Config
from driftmill.errors import UserError
from driftmill_consumers.stopping import stop_at_once


@click.command()
@pipeline_options
@click.option("--as", "person", metavar="PERSON", help="Whose skips to remember [default: your login name].")
def label(config: Config, person: str | None) -> None:
    """Answer a pipeline's label requests at the keyboard.

    Several people can do so at once; each request goes to one of them.
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        topic = config.topic_names().labels
        raise UserError(f'label needs a terminal; a program sends {{"id": ..., "label": ...}} to {topic}')
    stop_at_once()
    with contextlib.suppress(KeyboardInterrupt):
        _label(config, person or getpass.getuser())


def _label(config: Config, person: str) -> None:
    from rich.console import Console

    from driftmill_consumers.labelling.inbox import Inbox
    from driftmill_consumers.labelling.keyboard import Keyboard
    from driftmill_consumers.labelling.prompt import Prompt
    from driftmill_consumers.labelling.session import Session
    from driftmill_consumers.reader import Reader

    with Reader(config) as reader, contextlib.closing(Inbox(reader, person)) as inbox, Keyboard() as keyboard:
        session = Session(inbox)
        try:
            Prompt(session, keyboard, Console(highlight=False)).run()
        finally:
            click.echo(f"{session.done['answered']:,} answered, {session.done['skipped']:,} skipped.")
