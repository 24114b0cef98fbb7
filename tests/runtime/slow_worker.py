"""`driftmill` with at most 1,024 open files, and an ELM whose kernel compiles until the file GATE exists."""

import os
import resource
import time
from pathlib import Path

import numba
from numba.extending import overload

from driftmill.cli.main import main
from driftmill.learners import ELM


def gated():
    raise NotImplementedError


@overload(gated)
def compile_gated():
    while not Path(os.environ["GATE"]).exists():
        time.sleep(0.05)
    return lambda: 0


kernel, rebuild = numba.njit(lambda: gated()), ELM.rebuild


def rebuild_with_kernel(*arguments, **options):
    kernel()
    return rebuild(*arguments, **options)


ELM.rebuild = rebuild_with_kernel
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
main()
