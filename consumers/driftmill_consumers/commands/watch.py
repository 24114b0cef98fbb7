"""`driftmill watch`"""

import contextlib
import json
import time

import click

from driftmill.cli.options import json_option, pipeline_options
from driftmill.config import Config
from driftmill_consumers.stopping import stop_at_once


@click.command()
@pipeline_options
@json_option
def watch(config: Config, as_json: bool) -> None:
    """Show a pipeline's alerts, accuracy, labels, drift and dead letters, live.

    Into a pipe or a file it prints the view once and ends.
    """
    stop_at_once()
    with contextlib.suppress(KeyboardInterrupt):
        _watch(config, as_json)


def _watch(config: Config, as_json: bool) -> None:
    from rich.console import Console, RenderableType
    from rich.live import Live

    from driftmill_consumers.following import Follower
    from driftmill_consumers.reader import Reader
    from driftmill_consumers.watching import figures, view

    console = Console()
    with Reader(config) as reader:
        follower = Follower(reader, dead_letters=True)
        board, refused, alerts = follower.board, follower.dead_letters, follower.board.alerts.values()

        def current() -> RenderableType:
            return view(
                config.name, board.summaries(), board.drifts, time.time(), *console.size, refused, alerts
            )

        if as_json:
            click.echo(json.dumps(figures(board.summaries(), board.drifts, refused, alerts)))
        elif not console.is_interactive:
            console.print(current())
        else:
            with Live(current(), console=console, auto_refresh=False) as live:
                while True:
                    follower.take(reader.poll(1.0))
                    live.update(current(), refresh=True)
