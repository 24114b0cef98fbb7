import io
import json
import signal

import pytest
from msgspec.structs import replace
from rich.console import Console

from driftmill.kafka.connection import connect
from driftmill_consumers.summary import summarise
from driftmill_consumers.watching import view
from tests.consumers.samples import ROWS, drift, history
from tests.consumers.terminal import address, exit_status, on_terminal
from tests.pipeline import Worker, blobs, configured, driftmill, send, wait_until


def drawn(histories, drifts=(), now=2.0):
    console = Console(file=io.StringIO(), width=80, height=24)
    console.print(view("flows", [summarise(each) for each in histories], drifts, now, *console.size))
    return console.file.getvalue()


def test_the_view_fits_a_small_terminal():
    first = history(budget=0.2)
    screen = drawn([first, history("second"), history("third")], [drift(row=row) for row in (9, 800, 1200)])
    assert len(screen.splitlines()) <= 24
    for text in (f"{first[-1].total.accuracy:.1%}", "majority class", "randomly requested", "1,000 a second"):
        assert text in screen
    assert "record 1,200: first reports concept drift" in screen


def test_names_drive_neither_the_terminal_nor_its_markup():
    screen = drawn([history("[/bold]")], [drift("[/bold]", features=["\x1b[2J[red]"])])
    assert "\x1b" not in screen
    assert "[/bold] reports concept drift (\\x1b[2J[red])" in screen


def test_silence_clusterers_and_a_first_status_are_shown():
    assert "No operator has reported" in drawn([])
    assert "last activity 10 min ago" in drawn([history()], now=602)
    assert "7 clusters" in drawn([[replace(history()[0], clusters=7)]])


def test_a_warning_is_shown_whole_and_once():
    warned = replace(
        history()[-1], warnings=["\x1b[2J gives it away, " + "and so on, " * 9 + "add it to `fields.ignore`"]
    )
    screen = drawn([[warned], [replace(warned, operator="second")]])
    assert screen.count("Warning: \\x1b[2J") == screen.count("`fields.ignore`") == 1


def test_a_wait_is_named_in_place_of_no_lag():
    assert "no lag" in drawn([history()])
    screen = drawn([[replace(history()[0], waiting=["compiling kernels"], time=0.0)]], now=1e9)
    assert "Waiting: compiling kernels" in screen
    assert "no lag" not in screen
    assert "ago" not in screen


def test_it_follows_the_topics_on_a_terminal_until_stopped(config):
    send(config, "status", history()[:5])
    send(config, "drift", [])
    with on_terminal("watch", *address(config)) as watch:
        watch.expect_exact("500 records")
        send(config, "status", history()[5:])
        send(config, "drift", [drift()])
        watch.expect_exact(f"{ROWS:,} records")
        watch.expect_exact("first reports concept drift (bytes, port)")
        watch.kill(signal.SIGTERM)
        assert exit_status(watch) == 0
        assert "\x1b[?25h" in watch.before, "the cursor is shown again"


def test_it_reads_a_real_worker(config):
    def counts():
        operators = json.loads(driftmill("watch", *address(config), "--json").stdout)["operators"]
        return operators["elm"]["counts"] if operators else {}

    with Worker(configured(config, "elm", partitions=2)):
        send(config, "records", [b"{", b"[1]", b"}", *blobs(1000)])
        wait_until(lambda: counts().get("labels_learned") == 1000)
    screen = driftmill("watch", *address(config)).stdout
    assert "1,000 records" in screen
    assert "Dead letters: 2 broken-json, 1 not-an-object" in screen


@pytest.mark.parametrize("command", [["watch"], ["report"], ["export", "out"]])
def test_a_mistyped_name_is_refused_and_creates_nothing(config, command, tmp_path):
    done = driftmill(*command, *address(config), cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert f"there is no topic {config.name}." in done.stderr
    assert not [topic for topic in connect(config).list_topics(timeout=30).topics if config.name in topic]
    assert not list(tmp_path.iterdir())
