"""`driftmill`, whose intake of records gets no messages unless the file GATE exists."""

import os
import time
from pathlib import Path

from driftmill.cli.main import main
from driftmill.runtime.intake import Intake

take = Intake._take


def take_if_open(self, consumer, timeout, just_one):
    messages = take(self, consumer, timeout, just_one)
    while messages and self._kind == "records" and not Path(os.environ["GATE"]).exists():
        self._measure_lag(None)
        time.sleep(0.1)
    return messages


Intake._take = take_if_open
main()
