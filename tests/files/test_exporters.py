"""Each exporter's records, from a file and from a topic."""

import json

import pytest

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.formats import VPC_COLUMNS
from driftmill.rows import Batch
from tests.files.helpers import features, inspect, read, source, write
from tests.messages.reading import decode
from tests.messages.shipped import ECS, PMACCT, beat, vpc_line

VPC = {"srcport": 50123, "dstport": 443, "protocol": "6", "packets": 10, "bytes": 840, "action": "ACCEPT"}
VPC |= {"duration": 60, "bytes_per_second": 14, "packets_per_second": 1 / 6, "bytes_per_packet": 84}
VPC |= {"srcport_class": "dynamic", "dstport_class": "443"}
RATES = {"bytes_per_second": 80, "packets_per_second": 1, "bytes_per_packet": 80}
EXPORTS = {
    "nfdump": (
        "firstSeen,duration,proto,srcAddr,dstAddr,dstPort,packets,bytes,flows\n"
        "2023-11-14 22:13:20.000,2.000,17,192.0.2.1,198.51.100.2,53,2,160,1\n",
        {"duration": 2, "proto": "17", "dstPort": 53, "packets": 2, "bytes": 160, "flows": 1}
        | {"dstPort_class": "53", **RATES},
    ),
    "aws-vpc": (f"{' '.join(VPC_COLUMNS)}\n{vpc_line()}\n", VPC),
    "pmacct": (
        json.dumps(PMACCT),
        {"class": "DNS", "port_dst": 53, "ip_proto": "udp", "packets": 2, "bytes": 160}
        | {"bytes_per_packet": 80, "port_dst_class": "53"},
    ),
    "ecs": (
        json.dumps(ECS),
        {"event.action": "netflow_flow", "event.duration": 2e9, "source.port": 50123, "destination.port": 53}
        | {
            "network.transport": "udp",
            "network.iana_number": "17",
            "network.bytes": 160,
            "network.packets": 2,
        }
        | {"source.port_class": "dynamic", "destination.port_class": "53", **RATES},
    ),
    "nfstream": (
        "id,src_ip,src_oui,dst_ip,protocol,bidirectional_first_seen_ms,dst2src_last_seen_ms,"
        "bidirectional_duration_ms,bidirectional_packets,bidirectional_bytes\n"
        "0,192.0.2.1,00:00:5e,198.51.100.2,17,1700000000000,0,2000,2,160\n",
        {"protocol": "17", "bidirectional_duration_ms": 2000, "bidirectional_packets": 2}
        | {"bidirectional_bytes": 160, **RATES},
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_exporter_gives_features_time_and_entities_and_no_label(name, tmp_path):
    text, expected = EXPORTS[name]
    opened = source(write(tmp_path, text), fields=Fields(find_entities=True))
    assert (opened.format, opened.label) == (name, None)
    (record,) = next(opened.tables()).to_pylist()
    for batch in (next(opened.batches()), *decode([record], find_entities=True).batches):
        assert (features(batch), batch.labels.tolist()) == ([expected], [None])
        assert (batch.times.tolist(), batch.entities.tolist()) == ([1.7e9], [["192.0.2.1", "198.51.100.2"]])


@pytest.mark.parametrize("header", [[" ".join(VPC_COLUMNS)], []], ids=["from S3", "from CloudWatch"])
def test_vpc_windows_with_no_data_are_passed_over(header, tmp_path):
    lines = [*header, vpc_line(status="NODATA"), *[vpc_line()] * 3, vpc_line(status="SKIPDATA")]
    kinds = {"aws-vpc-nodata": 1, "aws-vpc-skipdata": 1}
    found = inspect(write(tmp_path, "\n".join(lines)), "action")
    assert (found["classes"], found["passed_over_kinds"], found["rejected"]) == ({"ACCEPT": 3}, kinds, 0)
    for messages in ([line.encode() for line in lines], [beat(message=line) for line in lines]):
        decoded = decode(messages)
        assert features(Batch.join(decoded.batches)) == [VPC] * 3
        assert decoded.passed_kinds == kinds | ({"header": 1} if header else {})


def test_a_custom_vpc_format_is_known_by_its_header(tmp_path):
    text = "vpc-id tcp-flags dstaddr srcaddr action reject-reason\nvpc-1 2 192.0.2.1 192.0.2.2 REJECT BPA\n"
    assert read(write(tmp_path, text), "action") == ([{"tcp-flags": "2"}], ["REJECT"])


def test_an_export_that_a_spreadsheet_has_saved(tmp_path):
    grouped = "bidirectional_first_seen_ms;bidirectional_bytes\n1.700.000.000.069;1.073\n"
    assert read(write(tmp_path, grouped))[0] == [{"bidirectional_bytes": 1073}]
    header, row = EXPORTS["nfdump"][0].splitlines()
    found = inspect(write(tmp_path, "\n".join([header, ",-,-,,,-,-,-,-", row, row])))
    assert (found["rows"], found["rejected"]) == (2, 1)


def test_pmacct_s_markers_and_tag(tmp_path):
    marker = {"event_type": "purge_init", "writer_id": "default_kafka/7"}
    assert [decode(messages).passed_kinds for messages in ([marker], [marker, PMACCT])] == [
        {"pmacct-marker": 1}
    ] * 2
    assert decode([{"event_type": "post", "writer_id": 4}]).passed_over == 0
    path = write(tmp_path, json.dumps(PMACCT))
    assert read(path, "class")[1] == ["DNS"]
    with pytest.raises(UserError, match="is a tag"):
        read(path, "label")


def test_libsvm_rows_are_zero_where_an_index_is_left_out(tmp_path):
    path = write(tmp_path, "# a note\n+1 1:0.5 3:-2e1 # seen twice\n-1 qid:4\t2:1\n\n-1\n")
    rows = [{"f1": 0.5, "f2": 0, "f3": -20}, {"f1": 0, "f2": 1, "f3": 0}, {"f1": 0, "f2": 0, "f3": 0}]
    assert read(path) == read(path, "1") == (rows, ["+1", "-1", "-1"])


def test_a_faulty_libsvm_line_is_rejected(tmp_path):
    found = inspect(write(tmp_path, "1 1:1\n1,2 1:1\n1 1:0,5\n1 1:1 1:2\n1 2:\n0 2:1\n"))
    assert (found["rows"], [reject["line"] for reject in found["rejects"]]) == (2, [2, 3, 4, 5])
    with pytest.raises(UserError, match="more than 4095 indexes"):
        inspect(write(tmp_path, "1 " + " ".join(f"{index}:1" for index in range(5000))))


@pytest.mark.parametrize("text", ["1 12:30\n2 13:45\n", "1,3/7/2017 8:55,4\n2,3/7/2017 8:56,5\n"])
def test_times_of_day_are_not_libsvm(text, tmp_path):
    assert source(write(tmp_path, text)).file_type == "csv"
