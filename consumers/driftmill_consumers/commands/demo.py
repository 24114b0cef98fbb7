"""`driftmill demo`"""

import json

import click

from driftmill.cli.options import json_option
from driftmill_consumers.stopping import stop_at_once

_MOST_ROWS = 1_000_000
_NEXT = "Next: `driftmill demo --data FILE` plays your own file, and `driftmill run` serves your topic."


@click.command()
@click.option("--data", metavar="FILE", help="A labelled file [default: 30,000 rows of UCI Covertype].")
@click.option("--rows", type=click.IntRange(1, _MOST_ROWS), metavar="N", help="Play only the first N rows.")
@click.option(
    "--broker",
    metavar="HOST:PORT|memory",
    help="Your Kafka, or an in-memory one [default: start Apache Kafka].",
)
@click.option("--keep", is_flag=True, help="Go on running until Ctrl-C, to try the console.")
@json_option
def demo(data: str | None, rows: int | None, broker: str | None, keep: bool, as_json: bool) -> None:
    """Watch a whole pipeline learn, and another raise alerts, in about a minute.

    Starts a broker, workers, replays and the web console, and removes them all at the end.
    """
    stop_at_once()
    try:
        from driftmill_consumers.demo import run_demo
        from driftmill_consumers.demo.screen import Screen

        with Screen(on_stderr=as_json) as screen:
            result = run_demo(data, rows or _MOST_ROWS, broker, screen, keep)
    except KeyboardInterrupt:
        click.echo("Stopped.", err=True)
    else:
        click.echo(json.dumps(result) if as_json else _NEXT)
