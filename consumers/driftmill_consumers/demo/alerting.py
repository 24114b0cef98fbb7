"""The demo's second pipeline: flows with no labels go in, and alerts come out."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from driftmill.alerts.text import by_importance
from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.events import Alert
from driftmill_consumers.demo.children import PATIENCE_SECONDS, Child
from driftmill_consumers.following import Follower
from driftmill_consumers.reader import Reader

FLOWS = 10_500
"""Of the generated traffic: enough to hold the beacon and the sweep of hosts."""
TITLE = f"Meanwhile `anomaly` read {FLOWS:,} generated Zeek flows with no labels, and raised these alerts:"
_SETTLE_SECONDS = 1.0


@contextlib.contextmanager
def alerting(directory: Path, config: Config) -> Iterator[Callable[[], list[Alert]]]:
    """Yields a function that waits for the pipeline's alerts."""
    directory, config = _own(directory, config)
    directory.mkdir()
    address = f"--broker={config.broker}", f"--name={config.name}"
    with (
        Child(
            directory, "run", *address, "--learner=anomaly", "--label-budget=0", "--metrics-port=0"
        ) as worker,
        Child(directory, "replay", "traffic", *address, "--labels=none", f"--limit={FLOWS}") as replay,
    ):
        yield partial(_await_alerts, config, worker, replay)


def flows_console(directory: Path, config: Config) -> Child:
    directory, config = _own(directory, config)
    return Child(directory, "serve", f"--broker={config.broker}", f"--name={config.name}", "--port=0")


def _own(directory: Path, config: Config) -> tuple[Path, Config]:
    """Under the demo's name, so that its topics are removed with the others."""
    return directory / "flows", replace(config, name=f"{config.name}.flows")


def _await_alerts(config: Config, worker: Child, replay: Child) -> list[Alert]:
    worker.await_readiness()
    deadline = time.monotonic() + PATIENCE_SECONDS
    with Reader(config) as reader:
        follower = Follower(reader)
        board = follower.board
        while not (board.alerts and sum(each.counts["predictions"] for each in board.summaries()) >= FLOWS):
            replay.is_running()
            if not worker.is_running() or time.monotonic() > deadline:
                raise UserError("the pipeline of flows stopped before it had raised its alerts")
            follower.take(reader.poll(0.2))
        follower.take(reader.poll(_SETTLE_SECONDS))
    return by_importance(board.alerts.values())
