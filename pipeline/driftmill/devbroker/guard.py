"""Runs a command for no longer than its own parent lives: `python THIS SCRATCH COMMAND...`.

Each line on standard input is a signal number for the command. The end of input means that the parent
died, however it did: the command is then killed and the directory SCRATCH, unless that is "", removed.
"""

import os
import shutil
import subprocess
import sys
import threading


def guard(scratch: str, command: list[str]) -> None:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    orphaned = threading.Event()

    def relay_signals() -> None:
        for line in sys.stdin:
            child.send_signal(int(line))
        orphaned.set()
        child.kill()

    threading.Thread(target=relay_signals, daemon=True).start()
    status = child.wait()
    if orphaned.is_set() and scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    # An ordinary exit would wait for the lock on standard input, which the thread holds.
    os._exit(1 if status else 0)


if __name__ == "__main__":
    guard(sys.argv[1], sys.argv[2:])
