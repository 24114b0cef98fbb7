"""`driftmill broker`."""

import contextlib
import signal
import time
from pathlib import Path

import click

from driftmill.errors import UserError


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=9092, show_default=True, metavar="N")
@click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep the topics here. Without it they are gone when the broker stops.",
)
def broker(port: int, directory: Path | None) -> None:
    """Run a single-node Apache Kafka on 127.0.0.1. Needs Java 17+."""
    from driftmill.devbroker.broker import LocalBroker
    from driftmill.devbroker.java import KAFKA_VERSION, jar_directory

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    # A refusal must be the only line on standard error.
    if not jar_directory().is_dir():
        click.echo(f"Fetching Apache Kafka {KAFKA_VERSION} into {jar_directory()}, this once.")
    with contextlib.suppress(KeyboardInterrupt), LocalBroker(port, directory) as kafka:
        click.echo(f"Apache Kafka {KAFKA_VERSION} is ready at {kafka.address}. Ctrl-C stops it.")
        while kafka.running:
            time.sleep(0.2)
        raise UserError(f"Apache Kafka stopped: {kafka.last_words()}")
