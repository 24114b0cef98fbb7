"""Single keys from the terminal, without Enter."""

import contextlib
import os
import select
import sys
import termios
import tty
from typing import Self

ENTER = "\n"
END_OF_INPUT = "\x04"


class Keyboard:
    def __enter__(self) -> Self:
        self._input = sys.stdin.fileno()
        self._ordinary = termios.tcgetattr(self._input)
        tty.setcbreak(self._input)
        return self

    def __exit__(self, *exception: object) -> None:
        # The terminal may be gone.
        with contextlib.suppress(termios.error):
            termios.tcsetattr(self._input, termios.TCSANOW, self._ordinary)

    def forget(self) -> None:
        """Drops keys typed ahead, which would answer a request that nobody has seen."""
        termios.tcflush(self._input, termios.TCIFLUSH)

    def key(self, seconds: float) -> str:
        """Empty if none came. An arrow key or a paste comes whole, and so matches no single key."""
        if not select.select([self._input], [], [], seconds)[0]:
            return ""
        return os.read(self._input, 1024).decode(errors="replace").replace("\r", ENTER) or END_OF_INPUT

    def line(self, prompt: str) -> str:
        termios.tcsetattr(self._input, termios.TCSANOW, self._ordinary)
        try:
            print(prompt, end="", flush=True)
            return sys.stdin.buffer.readline().decode(sys.stdin.encoding, "replace").strip()
        finally:
            tty.setcbreak(self._input)
