"""Imports run one way, and the command line loads nothing heavy to print its help."""

import subprocess
import sys

import pytest

EDGE = {
    "faust",
    "aiokafka",
    "confluent_kafka",
    "prometheus_client",
    "driftmill_producers",
    "driftmill_consumers",
}


def loaded_by(code):
    script = f"import sys, atexit\natexit.register(lambda: print(*sys.modules))\n{code}"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    return set(output.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from driftmill.learners import *; import driftmill.models", EDGE),
        ("import driftmill.runtime.worker", {"driftmill_producers", "driftmill_consumers"}),
        (
            "sys.argv[1:] = ['--help']; import driftmill.__main__",
            {"numpy", "pyarrow", "confluent_kafka", "faust"},
        ),
    ],
    ids=["learners", "worker", "help"],
)
def test_what_an_import_loads(code, unwanted):
    assert not loaded_by(code) & unwanted
