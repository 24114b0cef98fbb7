"""driftmill commands as child processes that cannot outlive the demo."""

import contextlib
import http.client
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Self

from driftmill.devbroker import guard
from driftmill.errors import UserError

PATIENCE_SECONDS = 180.0
_STOP_SECONDS = 10.0


class Child:
    def __init__(self, directory: Path, command: str, *arguments: object) -> None:
        self.command = command
        self._log = directory / f"{command}.log"
        # -P: a file of the user's, such as numpy.py in this folder, must not be imported.
        line = [sys.executable, "-P", "-m", "driftmill", command, *map(str, arguments)]
        with self._log.open("wb") as log:
            # In a session of its own, so that Ctrl-C reaches only the demo, which ends things in order.
            self._guard = subprocess.Popen(
                [sys.executable, "-I", guard.__file__, str(directory), *line],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | {"TMPDIR": str(directory)},
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._end(signal.SIGTERM, _STOP_SECONDS)
        finally:
            self._end(signal.SIGKILL, None)
            if self._guard.stdin:
                self._guard.stdin.close()

    def is_running(self) -> bool:
        """Raises with its last words if it has failed."""
        if self._guard.poll():
            last_words = (self._output().strip().splitlines() or ["it said nothing"])[-1]
            raise UserError(f"`driftmill {self.command}` failed: {last_words.removeprefix('driftmill: ')}")
        return self._guard.returncode is None

    def await_readiness(self) -> None:
        """For a worker: returns once it holds its partitions."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._is_ready():
            if time.monotonic() > deadline:
                raise UserError(f"the worker was not ready in {PATIENCE_SECONDS:.0f} s")
            time.sleep(0.1)

    def await_address(self) -> str:
        """For a console: returns once it listens."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(r"is at (http\S+)\n", self._output())):
            if not self.is_running() or time.monotonic() > deadline:
                raise UserError("the console did not start")
            time.sleep(0.1)
        return found[1]

    def _is_ready(self) -> bool:
        if not (self.is_running() and (found := re.search(r":(\d+)/metrics", self._output()))):
            return False
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", int(found[1]), timeout=2)) as probe:
            try:
                probe.request("GET", "/readyz")
                return probe.getresponse().status == http.client.OK
            except (OSError, http.client.HTTPException):
                return False

    def _output(self) -> str:
        return self._log.read_text(errors="replace")

    def _end(self, number: signal.Signals, seconds: float | None) -> None:
        if self._guard.poll() is None and self._guard.stdin:
            with contextlib.suppress(BrokenPipeError, subprocess.TimeoutExpired):
                self._guard.stdin.write(b"%d\n" % number)
                self._guard.wait(seconds)
