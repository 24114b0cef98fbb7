"""The wire format of goflow2's flows, version 2: each field's number and type."""

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto

MESSAGE = "flowpb.FlowMessage"
VALUE_NAMES = {
    f"{MESSAGE}.type": dict(enumerate(["FLOWUNKNOWN", "SFLOW_5", "NETFLOW_V5", "NETFLOW_V9", "IPFIX"])),
    f"{MESSAGE}.etype": {0x800: "IPv4", 0x806: "ARP", 0x86DD: "IPv6"},
    f"{MESSAGE}.proto": {1: "ICMP", 6: "TCP", 17: "UDP", 58: "ICMPv6", 132: "SCTP"},
}
"""Codes that its JSON spells as words."""

_NUMBERS = """
    type=1 sampling_rate=3 sequence_num=4 bytes=9 packets=10 next_hop_as=13 src_as=14 dst_as=15 src_net=16
    dst_net=17 in_if=18 out_if=19 proto=20 src_port=21 dst_port=22 ip_tos=23 forwarding_status=24 ip_ttl=25
    tcp_flags=26 src_mac=27 dst_mac=28 vlan_id=29 etype=30 icmp_type=31 icmp_code=32 src_vlan=33 dst_vlan=34
    fragment_id=35 fragment_offset=36 ipv6_flow_label=37 ip_flags=38 observation_domain_id=70
    observation_point_id=71 time_received_ns=110 time_flow_start_ns=111 time_flow_end_ns=112
"""
_ADDRESSES = "src_addr=6 dst_addr=7 sampler_address=11 next_hop=12 bgp_next_hop=100"
_LISTS = "mpls_ttl=80 mpls_label=81 bgp_communities=101 as_path=102"


def schema() -> FileDescriptorProto:
    package, name = MESSAGE.split(".")
    file = FileDescriptorProto(name="flow.proto", package=package, syntax="proto3")
    message = file.message_type.add(name=name)
    for fields, kind, label in [
        (_NUMBERS, Field.TYPE_UINT64, Field.LABEL_OPTIONAL),
        (_ADDRESSES, Field.TYPE_BYTES, Field.LABEL_OPTIONAL),
        (_LISTS, Field.TYPE_UINT32, Field.LABEL_REPEATED),
    ]:
        for field_name, number in (field.split("=") for field in fields.split()):
            message.field.add(name=field_name, number=int(number), type=kind, label=label)
    return file
