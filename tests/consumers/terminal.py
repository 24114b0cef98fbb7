"""Runs a command on a real pseudo-terminal."""

import contextlib
import os
import sys

import pexpect

from tests.pipeline import PATIENCE


@contextlib.contextmanager
def on_terminal(*arguments):
    command = ["-m", "driftmill", *map(str, arguments)]
    plain = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
    environment = plain | {"TERM": "xterm", "NO_COLOR": "1", "PYTHONUTF8": "1"}
    child = pexpect.spawn(
        sys.executable, command, env=environment, encoding="utf-8", dimensions=(24, 80), timeout=PATIENCE
    )
    try:
        yield child
    finally:
        child.close(force=True)


def exit_status(child):
    child.expect(pexpect.EOF)
    return child.wait()


def address(config):
    return "--broker", config.broker, "--name", config.name
