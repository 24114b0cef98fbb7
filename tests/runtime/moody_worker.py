"""`driftmill`, with an ELM that raises when it is to update."""

from driftmill.cli.main import main
from driftmill.learners import ELM


def refuse(*_):
    raise ArithmeticError("not today")


ELM.update = refuse
main()
