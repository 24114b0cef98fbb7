"""Where the demo speaks: a live view on a terminal, plain lines anywhere else."""

from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from driftmill.events import Alert
from driftmill.text import printable
from driftmill_consumers.demo.view import Scene
from driftmill_consumers.drawing import alert_lines


class Screen:
    def __init__(self, on_stderr: bool) -> None:
        self._console = Console(stderr=on_stderr)
        self._live = Live(console=self._console, transient=True, auto_refresh=False)
        self._told: set[str] = set()

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def say(self, line: str) -> None:
        self._console.print(Text(printable(line)), soft_wrap=True)

    def waiting(self, reason: str) -> None:
        if self._console.is_interactive:
            self._live.update(Text(f"{reason}..."), refresh=True)
        else:
            self.say(f"{reason}...")

    def show(self, scene: Scene) -> None:
        if self._console.is_interactive:
            self._live.update(scene.view(*self._console.size), refresh=True)
            return
        for line in [line.plain for line in scene.story() if line.plain not in self._told]:
            self._told.add(line)
            self.say(line)

    def finish(self, scene: Scene) -> None:
        self._live.stop()
        self._console.print(scene.view(*self._console.size))

    def list_alerts(self, title: str, alerts: list[Alert]) -> None:
        if alerts:
            self.say("")
            self.say(title)
        for line in (line for alert in alerts for line in alert_lines(alert)):
            self._console.print(line, soft_wrap=True)
