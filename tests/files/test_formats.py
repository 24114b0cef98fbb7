"""Flow formats and self-describing files, all made up."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet
import pytest

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.decoder import RecordDecoder
from tests.files.helpers import features, inspect, read, source, write

ZEEK = (
    "#separator \\x09\n#unset_field\t-\n"
    "#fields\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tproto\tduration\torig_ip_bytes"
    "\tresp_ip_bytes   label   detailed-label\n"
    "#types\ttime\tstring\taddr\tport\taddr\tport\tenum\tinterval\tcount\tcount   string   string\n"
    "1700000000.5\tC1\t192.0.2.1\t40000\t192.0.2.2\t80\ttcp\t2.0\t100\t300   Benign   -\n"
    "1700000001.5\tC2\t192.0.2.1\t50000\t192.0.2.2\t23\ttcp\t-\t60\t0   Malicious   Scan\n"
    "#close\t2023-11-14-22-13-20\n"
)
FLOW = {"event_type": "flow", "flow_id": 5, "src_ip": "192.0.2.1", "dest_ip": "192.0.2.2", "dest_port": 53}
EVE = [
    {"event_type": "stats", "stats": {"uptime": 8}},
    FLOW | {"flow": {"start": "2024-03-01T10:00:00.5+0100", "end": "2024-03-01T10:00:02+0100"}},
    FLOW | {"event_type": "dns", "dns": {"rrname": "example.org"}},
]
KDD = "0,tcp,http,SF," + "1," * 37


def test_zeek_with_labels_appended(tmp_path):
    path = write(tmp_path, ZEEK * 2)
    rows, labels = read(path)
    assert labels == ["Benign", "Malicious"] * 2
    assert rows[0] == {
        "id.orig_p": 40000,
        "id.resp_p": 80,
        "proto": "tcp",
        "duration": 2,
        "orig_ip_bytes": 100,
        "resp_ip_bytes": 300,
        "bytes_per_second": 200,
        "id.orig_p_class": "registered",
        "id.resp_p_class": "80",
    }
    opened = source(path)
    assert next(opened.batches()).ids.tolist() == ["C1", "C2"] * 2
    assert (opened.time_field, opened.label_columns) == ("ts", ("label", "detailed-label"))


def test_a_second_label_is_filled_from_the_first_and_neither_is_a_feature(tmp_path):
    path = write(tmp_path, ZEEK)
    assert read(path, "detailed-label") == (read(path)[0], ["Benign", "Scan"])


def test_a_feature_taken_as_the_label_leaves_no_trace_and_keeps_its_gaps(tmp_path):
    rows, labels = read(write(tmp_path, ZEEK), "duration")
    assert labels == ["2.0", None]
    assert not {"duration", "bytes_per_second", "label"} & rows[0].keys()


def test_zeek_logs_of_different_fields_are_not_joined(tmp_path):
    with pytest.raises(UserError, match="different #fields"):
        read(write(tmp_path, ZEEK + ZEEK.replace("proto", "service")))


def test_suricata_s_other_events_are_counted_and_passed_over(tmp_path):
    path = write(tmp_path, "\n".join(map(json.dumps, EVE)))
    found = inspect(path)
    assert (found["format"], found["rows"], found["passed_over"], found["rejected"]) == ("suricata", 1, 2, 0)
    assert read(path)[0] == [{"dest_port": 53, "dest_port_class": "53", "duration": 1.5}]


def test_suricata_on_a_topic_one_message_at_a_time():
    decoded = [RecordDecoder(Fields()).decode([json.dumps(event).encode()], str) for event in EVE]
    assert [each.passed_over for each in decoded] == [1, 0, 1]
    assert decoded[1].batches[0].ids.tolist() == [5]


def test_on_a_topic_the_format_s_label_stands_in_for_the_configured_one():
    record = {"Flow Duration": 3, "Tot Fwd Pkts": 2, "Protocol": 6, "Src IP": 3221225985, "Label": "DDoS"}
    (batch,) = RecordDecoder(Fields(label="verdict")).decode([json.dumps(record).encode()], str).batches
    assert batch.labels.tolist() == ["DDoS"]
    assert features(batch) == [{"Flow Duration": 3, "Tot Fwd Pkts": 2, "Protocol": "6"}]


def test_nfdump_s_summary_is_not_data(tmp_path):
    flow = "2024-03-01 10:00:00,2.0,192.0.2.1,192.0.2.2,80,4,100\n"
    summary = "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n3,300,12,1200,6,25\n"
    found = inspect(write(tmp_path, "ts,td,sa,da,dp,ipkt,ibyt\n" + flow * 3 + summary))
    assert (found["format"], found["rows"], found["rejected"], found["label"]) == ("nfdump", 3, 0, None)


def test_argus_with_a_hexadecimal_port(tmp_path):
    text = "StartTime,Dur,SrcAddr,Sport,Dir,DstAddr,TotPkts,TotBytes,Label\n"
    rows, labels = read(
        write(tmp_path, text + "2024/03/01 10:00:00.1,1,192.0.2.1,0x0008,   ->,192.0.2.2,2,80,bot\n")
    )
    assert (rows[0]["Sport"], rows[0]["Dir"], rows[0]["bytes_per_packet"], labels) == (8, "->", 40, ["bot"])


@pytest.mark.parametrize("ending", ["normal.", "normal,21"])
def test_kdd_files_get_their_names_and_lose_the_difficulty(tmp_path, ending):
    rows, labels = read(write(tmp_path, f"{KDD}{ending}\n" * 2))
    assert (len(rows[0]), rows[0]["service"], labels[0]) == (41, "http", ending.split(",")[0])


def test_unsw_nb15_without_a_header(tmp_path):
    flow = "192.0.2.1,1390,192.0.2.2,53,udp,CON," + "1," * 41
    found = inspect(write(tmp_path, f"{flow},0\n{flow} Fuzzers ,1\n"))
    assert (found["format"], found["classes"]) == ("unsw-nb15", {"0": 1, "1": 1})
    ignored = {name for name, kind in found["columns"].items() if kind == "ignored"}
    assert ignored == {"srcip", "dstip", "stime", "ltime", "stcpb", "dtcpb", "attack_cat"}


def test_a_format_can_be_switched_off(tmp_path):
    found = inspect(write(tmp_path, ZEEK), fields=Fields(format="plain"))
    assert (found["format"], found["derived"]) == ("zeek-tsv", [])


ARFF = "@relation r\n@attribute 'a b' real\n@attribute grade {1,2}\n@attribute kind {'x, y',z}\n@data\n"


@pytest.mark.parametrize(
    "data", ["0,1,'x, y'\n% a, b, c\n2.5, 2, z\n", '0,1,"x, y"\n2.5,2,z\n', "{2 'x, y'}\n{0 2.5, 1 2, 2 z}\n"]
)
def test_arff_with_quotes_comments_and_sparse_rows(tmp_path, data):
    assert read(write(tmp_path, ARFF + data)) == (
        [{"a b": 0, "grade": "#1"}, {"a b": 2.5, "grade": "#2"}],
        ["x, y", "z"],
    )


def test_keel_names_its_label(tmp_path):
    head = "@relation r\n@attribute kind{a,b}\n@attribute x real[0.0,1.0]\n@inputs x\n@outputs kind\n@data\n"
    assert read(write(tmp_path, head + "a, 0.5\nb, <null>\n")) == ([{"x": 0.5}, {}], ["a", "b"])


def test_parquet_reads_as_the_same_records_in_json_do(tmp_path):
    records = [
        {"n": 1.5, "tls": {"version": "v1"}, "hops": [3, 4], "label": 1},
        {"n": None, "tls": None, "hops": [5], "label": 2},
    ]
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    as_json = read(write(tmp_path, "\n".join(map(json.dumps, records))))
    assert read(tmp_path / "a.parquet") == as_json
    assert as_json == ([{"n": 1.5, "tls.version": "v1", "hops.0": 3, "hops.1": 4}, {"hops.0": 5}], [1, 2])
    whole = (tmp_path / "a.parquet").read_bytes()
    with pytest.raises(UserError, match="only from a plain file"):
        read(write(tmp_path, gzip.compress(whole)))
    with pytest.raises(UserError, match="cannot read"):
        read(write(tmp_path, whole[:-20]))
