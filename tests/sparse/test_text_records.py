"""Text on its way from a file or a topic to a learner, and on to whoever labels it."""

import csv
import json

import msgspec
import pytest
from click.testing import CliRunner
from rich.console import Console

from driftmill import limits
from driftmill.config import Fields, parse_config
from driftmill.entries import Records
from driftmill.events import LabelRequest
from driftmill.models import load_model
from driftmill.records.decoder import RecordDecoder
from driftmill.wire.log import decode_entry, encode_entry
from driftmill_consumers.labelling.card import make_card
from driftmill_consumers.labelling.menu import Menu
from driftmill_consumers.labelling.terminal_card import draw_card
from driftmill_producers.commands.evaluate import evaluate
from driftmill_producers.commands.inspect import inspect
from driftmill_producers.replay.encoding import arrow_messages, json_messages
from driftmill_producers.replay.outgoing import read_outgoing
from driftmill_producers.sources import open_source

LONG = 'She wrote, "naïve 退款 🙂";\nthen ' + "and so on " * 300 + "the end"


def table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return str(path)


def run(command, *arguments):
    result = CliRunner().invoke(command, [*arguments, "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


@pytest.mark.parametrize("encode", [json_messages, arrow_messages])
def test_text_reaches_the_log_whole(tmp_path, encode):
    path = table(tmp_path / "in.csv", [["memo", "label"], [LONG, "a"], ["short one", "b"]])
    [rows] = read_outgoing(open_source(path, Fields(), None), Fields(), False, None)
    fields = Fields(text=("memo",))
    [batch] = RecordDecoder(fields).decode(list(encode(rows.records(fields, True))), str).batches
    [entry] = map(decode_entry, encode_entry(Records(0.0, batch)))
    assert entry.batch.rows.categories[:, 0].tolist() == [LONG, "short one"]
    assert entry.batch.rows.text_names == ("memo",)


def test_declared_text_is_taken_as_written():
    values = ["none", 404, "10.0.0.1", True, " ", None, "x" * 10_000]
    fields = parse_config({"fields": {"text": ["memo"]}}).fields
    [batch] = (
        RecordDecoder(fields).decode([msgspec.json.encode({"memo": each}) for each in values], str).batches
    )
    *short, long = batch.rows.categories[:, 0]
    assert short == ["none", "404", "10.0.0.1", "true", None, None]
    assert len(long) == limits.TEXT_LENGTH


def test_inspect_calls_sentences_text(tmp_path):
    rows = [[f"order {n} came late again", f"Sales and Support {n % 3}", f"w{n}", n % 2] for n in range(50)]
    path = table(tmp_path / "in.csv", [["memo", "team", "word", "label"], *rows])
    assert run(inspect, path)["columns"] == {"memo": "text", "team": "category", "word": "category"}
    assert run(inspect, path, "--text", "word")["columns"]["word"] == "text"


def test_a_saved_model_reads_its_text_field(tmp_path):
    path = table(tmp_path / "in.csv", [["memo", "label"], *[["refund", "bill"], ["parcel", "ship"]] * 150])
    run(evaluate, path, "--text", "memo", "--save-model", str(tmp_path / "model"))
    records = [{"memo": "my PARCELS"}, {"memo": "not refunded"}]
    assert load_model(tmp_path / "model").predict(records) == ["ship", "bill"]


def test_a_card_shows_the_sentence_and_its_words():
    memo = "The courier left a note but the box was never delivered"
    record = msgspec.Raw(msgspec.json.encode({"memo": memo}))
    request = LabelRequest(1, "auto", "uncertain", record, "ship", words={"memo": ["courier", "[red]"]})
    with (console := Console(width=80)).capture() as shown:
        console.print(draw_card(make_card(request, Menu(), 0), 80, 24))
    assert memo in shown.get()
    assert "Words that weighed in memo: courier, [red]" in shown.get()


@pytest.mark.parametrize("memo", ["Hi, Ann\nthanks, Bo", "Dear all,\n" + "one more line\n" * 400 + "bye"])
@pytest.mark.parametrize("others", [0, 4])
def test_a_quoted_text_of_several_lines_is_one_row(tmp_path, memo, others):
    rows = [["memo", *"abcd"[:others], "label"], *([memo, *[n] * others, "xy"[n % 2]] for n in range(4))]
    [read] = open_source(table(tmp_path / "in.csv", rows), Fields(), None).tables()
    assert read["memo"].to_pylist() == [memo] * 4
