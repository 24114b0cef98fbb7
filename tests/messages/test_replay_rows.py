"""What a replay would send, with no broker."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftmill.config import Fields
from driftmill.records.decoder import RecordDecoder
from driftmill.rows import objects
from driftmill_producers.replay import labeller as labeller_module
from driftmill_producers.replay.encoding import arrow_messages, json_messages
from driftmill_producers.replay.labeller import Labeller
from driftmill_producers.replay.outgoing import LabelNoise, Outgoing, read_outgoing
from driftmill_producers.replay.pace import LONGEST_WAIT_SECONDS, Pace
from driftmill_producers.sources import open_source
from tests import shared_data
from tests.messages.reading import column, decode, features

ENCODINGS = pytest.mark.parametrize("encode", [json_messages, arrow_messages])
FILES = {
    "kinds.csv": 'n,"say ""hi""",mixed,when,class\n1.5,a,7,2024-01-01,3\n,b,x,2024-01-02,\ninf,,,,3.0\n',
    "own_ids.csv": "ID,x,Label,attack_cat\n007,1,1,dos\n,2,0,none\n",
    "declared.arff": "@relation r\n@attribute p {80,443}\n@attribute c {a,b}\n@data\n80,a\n?,b\n",
    "nested.jsonl": '{"id":1,"a":{"b":[1,"x"]},"up":true,"label":1}\n{"id":2,"c":"250","up":3,"label":2}\n',
}
PUBLIC = [
    "argus_comma.binetflow",
    "cicids2017_friday_ddos.head299.csv",
    "iot23_34-1.conn.log.labeled.gz",
    "KDDTest+.txt.gz",
    "nfdump_1.7.1.csv",
    "suricata_eve_flow.json",
    "yeast3.dat",
    "zeek_conn.json.log",
]


def saved(tmp_path, text, name="rows.csv"):
    (tmp_path / name).write_text(text)
    return str(tmp_path / name)


def messages(path, fields=None, encode=json_messages, label=None, loop=False, limit=400, with_labels=True):
    fields = fields or Fields()
    sent = read_outgoing(open_source(str(path), fields, label), fields, loop, limit)
    return [message for rows in sent for message in encode(rows.records(fields, with_labels))]


def assert_the_worker_sees_what_evaluate_sees(path, encode, fields=None):
    fields = fields or Fields()
    offline = list(open_source(str(path), fields, limit=400).batches())
    live = decode(messages(path, fields, encode), RecordDecoder(fields))
    assert (live.rejects, live.passed_over) == ([], 0)
    assert features(live.batches) == features(offline)
    assert all(features(offline)[:1])
    assert repr(column(live.batches, "labels")) == repr(column(offline, "labels"))
    assert list(map(str, column(live.batches, "ids"))) == list(map(str, column(offline, "ids")))


@ENCODINGS
@pytest.mark.parametrize("name", FILES)
def test_the_worker_sees_what_evaluate_sees(tmp_path, name, encode):
    assert_the_worker_sees_what_evaluate_sees(saved(tmp_path, FILES[name], name), encode)


@ENCODINGS
@pytest.mark.parametrize("name", PUBLIC)
def test_the_same_of_public_files(name, encode):
    assert_the_worker_sees_what_evaluate_sees(shared_data.raw(name), encode)


@ENCODINGS
def test_the_same_of_parquet_under_other_field_names(tmp_path, encode):
    table = pa.table({"v": [[1, 2], [3]], "s": [{"a": -129}, {"a": 128}], "port": [80, 53], "class": [1, 2]})
    pyarrow.parquet.write_table(table, path := tmp_path / "rows.parquet")
    assert_the_worker_sees_what_evaluate_sees(path, encode, Fields(id="key", label="y", categories=("port",)))


def test_no_label_column_goes_out_unless_it_is_the_label(tmp_path):
    path = saved(tmp_path, "x,label,attack_cat,detailed_label\n5,1,dos,syn\n")
    assert json.loads(messages(path, with_labels=False)[0]) == {"id": 0, "x": 5}
    assert json.loads(messages(path, label="attack_cat")[0]) == {"id": 0, "x": 5, "label": "dos"}
    assert json.loads(messages(path, Fields(label="y"), label="label")[0]) == {"id": 0, "x": 5, "y": "1"}


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("x,label\n1,a\n2,b\n", [0, 1, 2, 3, 4]),
        ("id,x,label\np,1,a\nq,2,b\n", ["p", "q", "p#1", "q#1", "p#2"]),
    ],
)
def test_ids_stay_unique_across_laps(tmp_path, text, ids):
    assert [json.loads(each)["id"] for each in messages(saved(tmp_path, text), loop=True, limit=5)] == ids


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=4))
def test_a_narrowed_column_keeps_its_values(values):
    (block,) = arrow_messages({"id": np.array(values)})
    assert pa.ipc.open_stream(block).read_all()["id"].to_pylist() == values


def test_blocks_fit_a_default_kafka_message():
    numbers = np.random.default_rng(0).random((100, 3000))
    blocks = list(arrow_messages({f"x{n}": values for n, values in enumerate(numbers)}))
    assert max(map(len, blocks)) < 1_000_000
    assert np.array_equal(np.vstack([batch.rows.numbers for batch in decode(blocks).batches]), numbers.T)


def rows(labels=None, times=None, lap=0, first=0):
    count = len(labels or times)
    ids = objects(range(first, first + count))
    return Outgoing({}, ids, objects(labels or [None] * count), times and objects(times), lap)


def test_noise_changes_its_share_to_other_classes_and_repeats_by_seed():
    clean = rows(["a", "b", "c", None] * 2000)
    noisy = LabelNoise(0.2, seed=1)(clean).labels
    labelled = np.not_equal(clean.labels, np.array(None))
    assert (noisy != clean.labels)[labelled].mean() == pytest.approx(0.2, abs=0.015)
    assert (set(noisy[labelled]), set(noisy[~labelled])) == ({"a", "b", "c"}, {None})
    assert noisy.tolist() == LabelNoise(0.2, seed=1)(clean).labels.tolist()


def test_a_rate_spaces_rows_evenly_across_tables():
    pace = Pace(rate=4, speed=None)
    assert [*pace.due(rows(["a"] * 2)), *pace.due(rows(["a"] * 2))] == [0, 0.25, 0.5, 0.75]


def test_timestamps_pace_rows_through_gaps_steps_back_and_laps():
    pace = Pace(rate=None, speed=2)
    times = [None, "2024-01-01T00:00:00Z", "2024-01-01T00:00:04Z", "2024-01-01T00:00:01Z", "junk"]
    assert pace.due(rows(times=times)).tolist() == [0, 0, 2, 2, 2]
    assert pace.due(rows(times=["2024-01-01T00:00:06Z", "2030-01-01"])).tolist() == [
        3,
        3 + LONGEST_WAIT_SECONDS,
    ]
    assert (pace.due(rows(times=times, lap=1)) - LONGEST_WAIT_SECONDS).tolist() == [3, 3, 5, 5, 5]


def test_a_request_is_answered_once_after_its_delay():
    labeller = Labeller(delay=10)
    labeller.remember(rows(["a", None, "c"]), 0)
    for row_id in (2, "0", 1, 2, "unknown"):
        labeller.ask(row_id)
    assert [labeller.take_due(sent) for sent in (10, 11, 13, 99)] == [[], [("0", "a")], [(2, "c")], []]


def test_only_the_latest_rows_are_remembered(monkeypatch):
    monkeypatch.setattr(labeller_module, "REMEMBERED_ROWS", 10)
    labeller = Labeller(delay=0)
    for first in range(0, 100, 5):
        labeller.remember(rows(["a"] * 5, first=first), first)
    assert [row for row in range(100) if labeller.row_of(row) == row] == list(range(80, 100))
