"""`driftmill`, which on exit prints the share of its CPU time, once running, that went into metrics."""

import atexit
import time

from driftmill.cli.main import main
from driftmill.operator import Operator
from driftmill.telemetry import metrics as telemetry
from driftmill.telemetry import server as telemetry_server

spent = []


def meter(owner, name):
    method = getattr(owner, name)

    def metered(*arguments, **options):
        began = time.thread_time()
        try:
            return method(*arguments, **options)
        finally:
            spent.append((time.thread_time() - began, time.process_time()))

    setattr(owner, name, metered)


def report():
    later = spent[len(spent) // 4 :]
    print("metrics share", sum(cost for cost, _ in later) / (later[-1][1] - later[0][1]))


for name in vars(telemetry.Telemetry).copy():
    if name.startswith(("observe_", "count_", "set_")):
        meter(telemetry.Telemetry, name)
meter(Operator, "status")
meter(telemetry_server.TelemetryServer, "finish_request")
atexit.register(report)
main()
