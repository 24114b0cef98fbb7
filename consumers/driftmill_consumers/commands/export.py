"""`driftmill export`"""

import json
from pathlib import Path

import click

from driftmill.cli.options import json_option, pipeline_options
from driftmill.config import Config
from driftmill_consumers.stopping import stop_when_convenient


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@pipeline_options
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["parquet", "csv", "jsonl"]),
    help="[default: parquet, or what DIRECTORY already holds]",
)
@click.option("--follow", is_flag=True, help="Go on as new messages come, until stopped.")
@json_option
def export(config: Config, directory: Path, file_format: str | None, follow: bool, as_json: bool) -> None:
    """Copy predictions, drift events and alerts into files.

    Run again on the same DIRECTORY, it adds what is new, with no gap and no repeat, even after a crash.
    """
    stop = stop_when_convenient()
    from driftmill_consumers.export import export as copy

    added = copy(config, directory, file_format, follow, stop)
    if added["unreadable"]:
        click.echo(f"Passed over {added['unreadable']:,} messages that no operator wrote.", err=True)
    if as_json:
        click.echo(json.dumps(dict.fromkeys(("predictions", "drift", "unreadable"), 0) | added))
    else:
        alerts = f", {added['alerts']:,} alert messages" if added["alerts"] else ""
        click.echo(
            f"Added {added['predictions']:,} predictions{alerts} "
            f"and {added['drift']:,} drift events to {directory}"
        )
