"""Made-up records, and the same as each shipper would send them."""

import json
import random
import subprocess
import sys
from ipaddress import ip_address

from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from driftmill.records import goflow2
from driftmill.records.protobuf import build_pool


def connections(count, start=0, labelled=False):
    rng = random.Random(start)
    flows = []
    for i in range(start, start + count):
        port, service = rng.choice([(53, "dns"), (443, "ssl"), (22, "ssh")])
        flow = {"ts": 1.7e9 + i / 4, "uid": f"C{i}", "id.orig_h": f"192.0.2.{i % 7}", "id.orig_p": 40000 + i}
        flow |= {"id.resp_h": "198.51.100.9", "id.resp_p": port, "proto": "udp" if port == 53 else "tcp"}
        flow |= {"duration": round(rng.random(), 4), "orig_bytes": rng.randrange(port, 3 * port)}
        flow |= {"conn_state": "SF", "history": "ShADdFf", "orig_pkts": rng.randint(1, 30), "resp_pkts": 4}
        flows.append(flow | ({"label": service} if labelled else {}))
    return flows


def other_log(flow, **own):
    return {key: value for key, value in flow.items() if key in ("ts", "uid") or "id." in key} | own


def zeek_plugin(record, log="conn", beside=""):
    return f'{{"{log}": {json.dumps(record, separators=(",", ":"))}{beside}}}'.encode()


def connect(record, fields=()):
    return {"schema": {"type": "struct", "fields": list(fields), "optional": False}, "payload": record}


def debezium(after, op="c", before=None):
    source = {"connector": "mysql", "table": "t", "pos": 154}
    return {"before": before, "after": after, "source": source, "op": op, "ts_ms": 1700000000000}


def beat(**members):
    own = {
        "@timestamp": "2024-05-06T07:08:09.000Z",
        "@metadata": {"beat": "filebeat"},
        "agent": {"name": "a"},
    }
    return own | {"log": {"offset": 812, "file": {"path": "x.log"}}, "input": {"type": "log"}} | members


def logstash(record):
    return {"@version": "1", "@timestamp": "2024-05-06T07:08:09Z", "message": json.dumps(record)}


WRAPPERS = {
    "zeek plugin": zeek_plugin,
    "zeek plugin with added values": lambda record: zeek_plugin(record, beside=',"sensor": "dmz"'),
    "connect": connect,
    "connect with no schema": lambda record: {"schema": None, "payload": record},
    "connect of lines": lambda record: {"schema": {"type": "string"}, "payload": json.dumps(record)},
    "debezium insert": debezium,
    "debezium update": lambda record: debezium(record, "u", record | {"label": "old"}),
    "debezium in connect": lambda record: connect(debezium(record, "r")),
    "debezium for mongodb": lambda record: debezium(json.dumps(record)),
    "debezium flattened": lambda record: record | {"__deleted": "false", "__lsn": 77},
    "filebeat": lambda record: beat(message=json.dumps(record)),
    "filebeat under json": lambda record: beat(json=record),
    "logstash": logstash,
    "logstash of the zeek plugin": lambda record: logstash({"conn": record}),
}


def as_bytes(message):
    return json.dumps(message).encode() if isinstance(message, dict) else message


def vpc_line(port=443, status="OK"):
    flow = f"192.0.2.1 198.51.100.2 50123 {port} 6 10 840" if status == "OK" else "- - - - - - -"
    return (
        f"2 111122223333 eni-0b2 {flow} 1700000000 1700000060 {'ACCEPT' if status == 'OK' else '-'} {status}"
    )


PMACCT = {
    "event_type": "purge",
    "label": "edge",
    "class": "DNS",
    "ip_src": "192.0.2.1",
    "ip_dst": "198.51.100.2",
    "port_dst": 53,
    "ip_proto": "udp",
    "stamp_inserted": "2023-11-14 22:13:20",
    "stamp_updated": "2023-11-14 22:14:21",
    "packets": 2,
    "bytes": 160,
    "writer_id": "default_kafka/7",
}
ECS = beat(
    event={"action": "netflow_flow", "start": "2023-11-14T22:13:20Z", "duration": 2_000_000_000},
    flow={"id": "aGk"},
    source={"ip": "192.0.2.1", "port": 50123},
    destination={"ip": "198.51.100.2", "port": 53},
    network={"transport": "udp", "iana_number": 17, "bytes": 160, "packets": 2, "community_id": "1:x="},
    netflow={
        "type": "netflow_flow",
        "exporter": {"version": 9, "uptime_millis": 5},
        "flow_end_sys_up_time": 9,
    },
)
del ECS["log"]
GOFLOW2 = {
    "type": "IPFIX",
    "time_received_ns": 1700000003 * 10**9,
    "sequence_num": 8,
    "sampler_address": "192.0.2.254",
    "time_flow_start_ns": 1700000000 * 10**9,
    "time_flow_end_ns": 1700000002 * 10**9,
    "bytes": 160,
    "packets": 2,
    "src_addr": "192.0.2.1",
    "dst_addr": "2001:db8::2",
    "etype": "IPv4",
    "proto": "UDP",
    "src_port": 50123,
    "dst_port": 53,
}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def prefixed(body):
    return varint(len(body)) + body


def goflow2_binary(**more):
    """`GOFLOW2` on the wire. Its field numbers are spelled out, so that the built-in schema is tested too."""
    numbers = {1: 4, 4: 8, 9: 160, 10: 2, 20: 17, 21: 50123, 22: 53, 30: 0x800}
    numbers |= {110: 1700000003 * 10**9, 111: 1700000000 * 10**9, 112: 1700000002 * 10**9}
    addresses = {6: "192.0.2.1", 7: "2001:db8::2", 11: "192.0.2.254"}
    body = b"".join(varint(field << 3) + varint(value) for field, value in numbers.items())
    body += b"".join(
        varint(field << 3 | 2) + prefixed(ip_address(text).packed) for field, text in addresses.items()
    )
    kind = message_factory.GetMessageClass(
        build_pool([goflow2.schema()]).FindMessageTypeByName(goflow2.MESSAGE)
    )
    return prefixed(body + kind(**more).SerializeToString())


SHOP_PROTO = """
syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Other { string text = 1; }
message Order {
  enum Channel { WEB = 0; SHOP = 1; }
  message Item { uint32 count = 1; }
  int64 id = 1;
  float amount = 2;
  Channel channel = 3;
  optional string label = 4;
  repeated Item items = 5;
  map<string, int32> extras = 6;
  google.protobuf.Timestamp placed = 7;
  google.protobuf.Int32Value age = 8;
  bytes signature = 9;
}
"""
ORDER_FEATURES = {"amount": 1.1, "channel": "WEB", "items.0.count": 0, "extras.gift": 2, "age": 30}


def shop_descriptors(folder):
    """The path of a descriptor file from the real protoc, and an order with the id 7 and `ORDER_FEATURES`."""
    (folder / "shop.proto").write_text(SHOP_PROTO)
    flags = ["-I.", "--include_imports", "--descriptor_set_out=shop.desc", "shop.proto"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags], cwd=folder, check=True)
    pool = build_pool(FileDescriptorSet.FromString((folder / "shop.desc").read_bytes()).file)
    order = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order"))
    inner = {"items": [{}], "extras": {"gift": 2}, "placed": {"seconds": 1700000000}, "age": {"value": 30}}
    return str(folder / "shop.desc"), order(id=7, amount=1.1, label="ok", signature=b"abcd", **inner)
