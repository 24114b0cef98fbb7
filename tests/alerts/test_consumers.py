"""How `watch`, `report`, `export` and `label` show an anomaly operator and its alerts."""

import json

import pytest
from msgspec import Raw
from msgspec.structs import replace
from rich.console import Console

from driftmill.events import Alert, LabelRequest
from driftmill_consumers.following import Follower
from driftmill_consumers.labelling.card import make_card
from driftmill_consumers.labelling.menu import Menu
from driftmill_consumers.labelling.terminal_card import draw_card
from driftmill_consumers.reader import Reader
from driftmill_consumers.report import write_report
from driftmill_consumers.watching import view
from tests.consumers.samples import SCRIPT, drift, history
from tests.consumers.test_export import exported, predict, run
from tests.pipeline import send

BECAUSE = [{"field": "new ports a minute", "value": 26.503195, "usual": 0.11}]
REASON = "new ports a minute is 26.5, usually 0.11"
ALERT = Alert("odd-1", "odd", f"={SCRIPT}", 3, 1.7e9, 1.7e9 + 90, 0.75, BECAUSE, ["C1", 2], urgent=True)


def shown(renderable):
    console = Console(width=100, record=True)
    console.print(renderable)
    return console.export_text()


def test_watch_and_report_show_each_alert_as_it_stands_and_no_accuracy(config, tmp_path):
    status = replace(history()[0], operator="odd", flagged=25)
    send(config, "status", [status, replace(status, partition=1)])
    send(config, "drift", [drift()])
    send(config, "alerts", [ALERT, b"{broken", replace(ALERT, count=5000)])
    with Reader(config) as reader:
        board = Follower(reader).board
    screen = shown(view("p", board.summaries(), [], 0, 100, 30, None, board.alerts.values()))
    assert ["odd", "200", "50", "25.0%", "1", "1", "0"] in [line.split() for line in screen.splitlines()]
    assert f"{SCRIPT}: 5,000 rows, 2023-11-14 22:13:20 to 22:14:50 UTC" in screen
    write_report(tmp_path / "r.html", "p", board.histories(), [], board.alerts.values())
    page = (tmp_path / "r.html").read_text()
    assert "<td>5,000</td>" in page
    assert SCRIPT not in page
    for text in screen, page:
        assert text.count(REASON) == 1
        assert "accuracy" not in text.lower()


@pytest.mark.parametrize("file_format", ["jsonl", "parquet", "csv"])
def test_an_export_that_began_without_alerts_takes_them_on(config, tmp_path, file_format):
    predict(config, range(2))
    run(config, tmp_path, file_format)
    assert not (tmp_path / "alerts").exists()
    send(config, "alerts", [ALERT, replace(ALERT, count=5000)])
    assert run(config, tmp_path) == {"alerts": 2}
    assert not run(config, tmp_path)
    last = exported(tmp_path, "alerts")[-1]
    assert (int(last["count"]), last["entity"]) == (5000, "'" * (file_format == "csv") + ALERT.entity)
    assert (last["because"] if file_format == "jsonl" else json.loads(last["because"])) == BECAUSE


def test_the_prompt_gives_an_anomalys_reasons():
    request = LabelRequest("C1", "odd", "top", Raw(b'{"port": 22}'), "anomaly", 0.75, because=BECAUSE)
    text = shown(draw_card(make_card(request, Menu(), 1), 100, 30))
    assert REASON in text
    assert "sure" not in text
