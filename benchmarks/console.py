"""The console's server: one prediction against an empty route, and the first screen against history."""

import http.client
import itertools
import json
import time
from contextlib import closing

import numpy as np

from benchmarks import rig, tables
from benchmarks.report import publish, table
from tests.browsing import chromium
from tests.console.serving import Server
from tests.pipeline import Worker, configured, send, wait_until

FEW_ROWS, LABELLED_ROWS = 10_000, 4000


def predicted(server):
    operators = server.call("overview")[1].get("operators", [])
    time.sleep(0.25)
    return sum(each["counts"].get("predictions", 0) for each in operators)


def fill(address, covertype, rows, learner):
    """A pipeline that has predicted so many rows, and whose worker has stopped."""
    config = configured(rig.new_config(address), learner)
    labelled = LABELLED_ROWS // rig.BLOCK_ROWS
    with Server(config) as server, Worker(config):
        send(config, "records", covertype.arrow(LABELLED_ROWS))
        send(config, "records", itertools.islice(covertype.arrow(rows, labelled=False), labelled, None))
        wait_until(lambda: predicted(server) == rows, "the predictions", 1800)
    return config


def request_times(server, records, keeps_connection):
    """Median seconds of the empty route and of a prediction, taken in turns."""
    times = [], []
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        for record in records:
            requests = (
                ("GET", "/healthz"),
                ("POST", "/api/predict", json.dumps({"records": [record]}).encode()),
            )
            for taken, request in zip(times, requests, strict=True):
                began = time.perf_counter()
                connection.request(*request)
                response = connection.getresponse()
                body = response.read()
                taken.append(time.perf_counter() - began)
                assert response.status == 200, body
                if not keeps_connection:
                    connection.close()
    return np.median(times, axis=1)


def first_screen(browser, server, rows):
    """Seconds until a browser with an empty cache shows the overview's figures."""
    with closing(browser.new_context()) as context:
        page, link = context.new_page(), server.link
        began = time.perf_counter()
        page.goto(link, wait_until="commit")
        page.locator(".tile b", has_text=f"{rows:,}").wait_for()
        return time.perf_counter() - began


def screen_times(browser, config, rows):
    """From the command to the first screen, and then for another visitor."""
    began = time.perf_counter()
    with Server(config) as server:
        first_screen(browser, server, rows)
        return time.perf_counter() - began, np.median([first_screen(browser, server, rows) for _ in range(3)])


def compared(name, base, measured, aim):
    return name, f"{1000 * base:,.2f} ms", f"{1000 * measured:,.2f} ms", f"{measured / base:.2f}", aim


def main():
    parser = tables.parser(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="a multiple of 2,000")
    parser.add_argument("--repeats", type=int, default=3)
    options, lines = parser.parse_args(), []
    covertype, sizes = rig.Covertype(options.data), (FEW_ROWS, options.rows)
    records = list(map(json.loads, covertype.json(rig.BLOCK_ROWS, labelled=False)))
    with rig.broker() as address:
        configs = [fill(address, covertype, rows, "randpg") for rows in sizes]
        with Server(fill(address, covertype, FEW_ROWS, "auto")) as server:
            wait_until(lambda: server.call("predict", {"records": records[:1]})[0] == 200, "the model")
            for keeps, connection in (True, "one connection"), (False, "a connection each"):
                name = f"Empty route, then one record; {connection}"
                lines.append(compared(name, *request_times(server, records[:1000], keeps), 3))
        with chromium() as browser:
            rounds = [
                [screen_times(browser, *pair) for pair in zip(configs, sizes, strict=True)]
                for _ in range(options.repeats)
            ]
    for times, when in zip(
        np.median(rounds, axis=0).T, ("with the server's start", "server running"), strict=True
    ):
        lines.append(compared(f"First screen at {FEW_ROWS:,} rows, then {options.rows:,}; {when}", *times, 2))
    publish("console", "console", table(["Median", "First", "Second", "Ratio", "At most"], lines))


if __name__ == "__main__":
    main()
