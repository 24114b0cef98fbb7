"""One worker, one server and one browser for all of the console's tests."""

import uuid
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from driftmill.config import Config, OperatorConfig
from tests.browsing import chromium
from tests.console.serving import Server
from tests.pipeline import PATIENCE, Worker, blobs, configured, send, wait_until

HTML = "<img src=x onerror=alert(1)><b>bold</b>"
OPERATORS = (
    # Not first by name, nor by being the champion.
    OperatorConfig(learner="elm", name="main", label_budget=0.1),
    OperatorConfig(learner="randpg"),
    OperatorConfig(learner="fuzzy-art"),
    OperatorConfig(learner="anomaly", settings={"normal": "web,dns,mail"}),
)
ODD_IDS = [f"odd-{place}" for place in range(6)]


def records(count, start, labelled):
    return [record | {"note": HTML} for record in blobs(count, start, labelled)]


@pytest.fixture(scope="module")
def live(broker):
    config = Config(broker=broker, name=f"test-{uuid.uuid4().hex[:12]}")
    config = configured(config, *OPERATORS, partitions=2, champion="randpg", snapshot_seconds=2.0)
    with Server(config) as server, Worker(config) as worker:

        def feed(messages, total):
            def predicted():
                operators = server.call("overview")[1].get("operators", [])
                return [each["counts"].get("predictions") for each in operators] == [total] * len(OPERATORS)

            send(config, "records", messages)
            wait_until(predicted, f"{total} predictions")

        feed(records(600, 0, True), 600)
        feed(records(1200, 600, True), 1800)
        odd = [
            record | {"id": name, "c": 900.0}
            for name, record in zip(ODD_IDS, records(6, 0, False), strict=True)
        ]
        feed([*records(600, 1800, False), *odd, f"{HTML} is not JSON".encode()], 2406)
        yield SimpleNamespace(config=config, server=server, worker=worker, html=HTML, odd_ids=ODD_IDS)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE / 2)
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a tab, and afterwards demands that no script failed, and that none asked another site."""
    context, trouble = browser.new_context(), []
    context.set_default_timeout(1000 * PATIENCE / 2)

    def open_tab(server, screen="", link=None):
        page, home = context.new_page(), f"http://127.0.0.1:{server.port}/"
        page.on("request", lambda request: request.url.startswith(home) or trouble.append(request.url))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        # A refused request is the page's to explain.
        page.on("console", lambda line: "Failed to load resource" in line.text or trouble.append(line.text))
        page.goto(link or f"{home}#/{screen}")
        return page

    yield open_tab
    for page in context.pages:
        assert page.locator("main img").count() == 0
        page.goto("about:blank")
    context.close()
    assert not trouble
