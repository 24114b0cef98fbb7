"""Who is let in, and what the console says when there is nothing to show."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import driftmill_consumers.console
from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.kafka.topics import ensure_topics
from driftmill_consumers.console.access import Access
from tests.console.serving import Server
from tests.pipeline import driftmill, wait_until
from tests.programs import running_broker

TOKEN = "a-token-of-some-length"
BEARER = f"Bearer {TOKEN}"


def status(access, path="/api/state", **headers):
    refusal = access.refusal(path, {name.encode(): value.encode() for name, value in headers.items()})
    return refusal[0] if refusal else 200


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"host": "127.0.0.1:8470"}, 200),
        ({"host": "[::1]:8470"}, 200),
        ({"host": "LOCALHOST:9000", "origin": "http://localhost:9000"}, 200),
        ({}, 403),
        ({"host": "other.example:8470"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"host": "192.0.2.1"}, 403),
        ({"host": "localhost:8470", "origin": "http://other.example"}, 403),
        ({"host": "localhost:8470", "origin": "http://localhost:3000"}, 403),
        ({"host": "localhost:8470", "origin": "null"}, 403),
    ],
)
def test_with_no_token_only_this_machines_own_pages_are_served(headers, expected):
    assert status(Access(), **headers) == expected


def test_with_a_token_the_api_needs_it():
    access = Access("0.0.0.0", TOKEN, ["mill.example"])
    assert status(access, host="192.0.2.1:8470", authorization=BEARER) == 200
    assert status(access, host="mill.example", origin="https://mill.example", authorization=BEARER) == 200
    assert status(access, host="127.0.0.1:8470", origin="https://mill.example", authorization=BEARER) == 200
    assert status(access, host="other.example", authorization=BEARER) == 403
    for wrong in "", TOKEN, f"Basic {TOKEN}", BEARER[:-1], f"{BEARER}é":
        assert status(access, host="localhost", authorization=wrong) == 401
    assert status(access, "/", host="mill.example") == 200


@pytest.mark.parametrize(
    "arguments",
    [
        ("0.0.0.0",),
        ("",),
        ("::",),
        ("localhost", None, ["a"]),
        ("localhost", ""),
        ("::", TOKEN, ["http://a"]),
    ],
)
def test_unsafe_settings_are_refused(arguments):
    with pytest.raises(UserError):
        Access(*arguments)


def test_another_address_needs_a_token():
    result = driftmill("serve", "--host", "0.0.0.0", "--port", 0)
    assert (result.returncode, "needs a token" in result.stderr) == (2, True)


def test_the_server_checks_each_request_and_describes_its_api(live):
    server = live.server
    assert server.link.startswith("http://127.0.0.1:")
    assert server.request("GET", "/", Host="other.example").status == 403
    assert server.call("models/save", {}, Origin="http://other.example")[0] == 403
    policy = server.request("GET", "/").getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert {"/api/predict", "/api/rules"} < server.call("openapi.json")[1]["paths"].keys()
    assert server.request("GET", "/docs").status == 404
    assert server.call("clusters/name", {"operator": "x"}) == (422, {"error": "partition: Field required"})


def test_no_script_turns_text_into_markup():
    scripts = list((Path(driftmill_consumers.console.__file__).parent / "static").rglob("*.js"))
    assert len(scripts) > 8
    assert not [path for path in scripts if re.search(r"HTML|document\.write|eval\(", path.read_text())]


def test_a_browser_signs_in_and_is_told_what_is_missing(visit, tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    with running_broker() as kafka:
        config = Config(broker=kafka.address)
        with Server(config, "--token-file", tmp_path / "token") as server:
            assert server.call("state")[0] == 401
            page = visit(server)
            for token, shown in ("wrong", "is not this console's token"), (TOKEN, "There is no topic"):
                page.get_by_label("Token").fill(token)
                page.keyboard.press("Enter")
                expect(page.locator(".notice")).to_contain_text(shown)

            ensure_topics(config)
            expect(page.locator(".empty")).to_contain_text("Start a worker with driftmill run")
            expect(page.locator("#problem")).to_be_empty()

            def refusal():
                return server.call("predict", {"records": [{"a": 1}]}, Authorization=BEARER)

            wait_until(lambda: "no model is stored yet" in refusal()[1]["error"])
            assert refusal()[0] == 503

            page.evaluate("localStorage.clear()")
            page = visit(server, link=f"{server.link}#token={TOKEN}")
            expect(page.locator("h1")).to_have_text("Overview")
            assert TOKEN not in page.url
            kafka.stop()
            expect(page.locator("#problem")).to_contain_text("Kafka at")
            assert server.call("rules", Authorization=BEARER)[0] == 503
        expect(page.locator("#problem")).to_contain_text("start it again with driftmill serve")
