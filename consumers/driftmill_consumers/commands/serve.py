"""`driftmill serve`"""

import contextlib
import os
import secrets
from typing import TextIO

import click

from driftmill.cli.options import pipeline_options
from driftmill.config import Config
from driftmill_consumers.console.access import Access
from driftmill_consumers.stopping import stop_at_once

DEFAULT_PORT = 8470
TOKEN_VARIABLE = "DRIFTMILL_CONSOLE_TOKEN"


@click.command()
@pipeline_options
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    default=DEFAULT_PORT,
    help=f"0 takes any free port [default: {DEFAULT_PORT}].",
)
@click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    help="The address to listen on. Any but this machine's loopback needs a token [default: 127.0.0.1].",
)
@click.option(
    "--token-file",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    help=f"Holds the token that every API request must bring. Or set {TOKEN_VARIABLE}.",
)
@click.option("--new-token", is_flag=True, help="If no token is given, make one and print a link with it.")
@click.option(
    "--allow-host",
    "names",
    metavar="NAME",
    multiple=True,
    help="A host name under which browsers reach the console. Needs a token. Repeatable.",
)
def serve(
    config: Config, port: int, host: str, token_file: TextIO | None, new_token: bool, names: tuple[str, ...]
) -> None:
    """Serve a pipeline's web console, and its API under /api/.

    In the console a person labels records, answers alerts, names clusters, writes rules, and promotes or
    rolls back models. POST /api/predict predicts records with the newest stored model.
    """
    token = token_file.read().strip() if token_file else os.environ.get(TOKEN_VARIABLE, "").strip() or None
    made = secrets.token_urlsafe(24) if new_token and token is None else None
    access = Access(host, made or token, names)

    stop_at_once()
    with contextlib.suppress(KeyboardInterrupt):
        _serve(config, access, host, port, f"#token={made}" if made else "")


def _serve(config: Config, access: Access, host: str, port: int, fragment: str) -> None:
    from driftmill_consumers.console.server import address_of, listen, run_server

    with listen(host, port) as listener:
        link = address_of(listener) + fragment
        run_server(config, access, listener, lambda: click.echo(f"The console of {config.name} is at {link}"))
