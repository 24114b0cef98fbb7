"""Whole files: the made-up awkward ones, and public ones as their publishers wrote them."""

import msgspec
import pytest

from driftmill.config import Fields
from driftmill.records.decoder import RecordDecoder
from driftmill.rows import Batch
from tests import shared_data
from tests.files.helpers import INPUTS, features, inspect, read, source


def test_a_repeated_header_and_an_empty_row_are_passed_over():
    found = inspect(INPUTS / "header_repeated.csv")
    assert (found["rows"], found["rejected"], found["label"]) == (5, 0, "Label")
    assert found["classes"] == {"BENIGN": 3, "PortScan": 2}
    assert (found["columns"]["Flow Bytes/s"], found["missing"]["Flow Bytes/s"]) == ("number", 3)
    row = read(INPUTS / "header_repeated.csv")[0][1]
    assert (row["Init_Win_bytes_forward"], row["Fwd Header Length"], row["Fwd Header Length.1"]) == (
        -1,
        20,
        20,
    )


def test_a_title_semicolons_and_decimal_commas():
    rows, labels = read(INPUTS / "title_semicolon.csv")
    assert rows[0] == {"Druck": 1.5, "Temperatur": 20.25, "Ventil": "offen"}
    assert labels == ["ok", "ok", "Störung"]


def test_arff_in_the_shape_of_the_moore_files():
    rows, labels = read(INPUTS / "moore_style.arff")
    assert rows[1:3] == [{"1": 25, "2": 39877, "65": "N"}, {"1": 21, "2": 50123, "3": 0.0134}]
    assert labels == ["WWW", "MAIL", "FTP-CONTROL", "WWW"]


def test_goflow2_loses_its_addresses_and_gains_a_duration():
    rows, labels = read(INPUTS / "goflow2_style.jsonl")
    assert labels == [None] * 3
    assert [row["duration"] for row in rows] == [1.5, 0, 0.8]
    assert not [name for name in rows[0] if "addr" in name or "time" in name or name == "sequence_num"]
    assert (rows[0]["bytes_per_second"], rows[0]["bytes_per_packet"]) == (3600, 600)
    assert (rows[0]["src_port_class"], rows[0]["dst_port_class"]) == ("dynamic", "443")
    assert "bytes_per_second" not in rows[1]
    assert not [name for name in rows[2] if "port" in name]


def test_ragged_json_lines():
    found = inspect(INPUTS / "ragged.jsonl")
    assert [reject["line"] for reject in found["rejects"]] == [4, 5]
    rows, _ = read(INPUTS / "ragged.jsonl")
    assert [row.get("bytes") for row in rows] == [100, 250, None, 1e300]
    assert rows[2] == {"proto": "udp", "tls.version": 1.3}


PUBLISHED = [
    ("chainlink.arff", "arff", 1000, "class", 2),
    ("TimeBasedFeatures-Dataset-15s-NO-VPN.arff.gz", "arff", 8965, "class1", 7),
    ("yeast3.dat", "arff", 1484, "Class", 2),
    ("pendigits.tra.gz", "csv", 7494, "column17", 10),
    ("biodeg_semicolon.csv", "csv", 1055, "experimental_class", 2),
    ("kddcup.data_10_percent.gz", "kdd", 494_021, "label", 23),
    ("KDDTest+.txt.gz", "kdd", 22_544, "label", 38),
    ("cicids2017_friday_ddos.head299.csv", "cicflowmeter", 299, "Label", 1),
    ("iot23_34-1.conn.log.labeled.gz", "zeek", 23_145, "label", 2),
    ("zeek_conn.tsv.log", "zeek", 360, None, 0),
    ("zeek_conn.json.log", "zeek", 50, None, 0),
    ("argus_comma.binetflow", "argus", 394, "Label", 0),
    ("suricata_eve_flow.json", "suricata", 500, None, 0),
    ("nfdump_1.7.1.csv", "nfdump", 700, None, 0),
]


@pytest.mark.parametrize(("name", "format", "rows", "label", "classes"), PUBLISHED)
def test_a_published_file_is_read_whole_with_no_flag(name, format, rows, label, classes):
    found = inspect(shared_data.raw(name))
    assert (found["format"], found["rows"], found["rejected"]) == (format, rows, 0)
    warnings = [warning for warning in found["warnings"] if "sorted by class" not in warning]
    assert (found["label"], len(found["classes"]), len(warnings)) == (label, classes, classes == 1)


def assert_same_on_a_topic(path):
    opened = source(path, limit=200)
    messages = [msgspec.json.encode(record) for table in opened.tables() for record in table.to_pylist()]
    decoded = RecordDecoder(Fields(label=opened.label or "label")).decode(messages, str)
    batch = Batch.join(decoded.batches)
    assert (features(batch), batch.labels.tolist()) == read(path, limit=200)


@pytest.mark.parametrize("path", sorted(INPUTS.glob("[a-z]*")), ids=lambda path: path.name)
def test_a_worker_sees_what_evaluate_sees(path):
    assert_same_on_a_topic(path)


@pytest.mark.parametrize("name", [name for name, *_ in PUBLISHED])
def test_a_worker_sees_what_evaluate_sees_of_a_published_file(name):
    assert_same_on_a_topic(shared_data.raw(name))
