"""`driftmill report`"""

from pathlib import Path

import click

from driftmill.cli.options import pipeline_options
from driftmill.config import Config
from driftmill.errors import UserError


@click.command()
@click.argument("page", type=click.Path(dir_okay=False, path_type=Path), default="report.html")
@pipeline_options
def report(config: Config, page: Path) -> None:
    """Write one HTML page about a pipeline's last day.

    PAGE defaults to report.html. For a file, use `driftmill evaluate --report`.
    """
    from driftmill_consumers.following import Follower
    from driftmill_consumers.reader import Reader
    from driftmill_consumers.report import write_report

    if page.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"PAGE is the file to write and must end in .html, not {page}")
    with Reader(config) as reader:
        board = Follower(reader, whole=True).board
    if not (histories := board.histories()):
        raise UserError(f"no operator of {config.name} has reported in the last day; is a worker running?")
    write_report(page, f"Pipeline {config.name}", histories, list(board.drifts), board.alerts.values())
    click.echo(f"Wrote {page}")
