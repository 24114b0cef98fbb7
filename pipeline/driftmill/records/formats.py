"""What is known of each flow format, as data.

Names are compared by `key`, so `src_addr` also stands for `SrcAddr`. In `ignore`, `*` is a wildcard.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from driftmill.errors import UserError
from driftmill.records.format import Format, Names


def key(name: str) -> str:
    return re.sub(r"[^\w*]|_", "", name.casefold())


def _names(text: str) -> Names:
    return tuple(text.split())


_KDD = _names("""
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot num_failed_logins
    logged_in num_compromised root_shell su_attempted num_root num_file_creations num_shells num_access_files
    num_outbound_cmds is_host_login is_guest_login count srv_count serror_rate srv_serror_rate rerror_rate
    srv_rerror_rate same_srv_rate diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count
    dst_host_same_srv_rate dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
""")
_UNSW = _names("""
    srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload dload spkts
    dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len sjit djit stime ltime sintpkt dintpkt
    tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login ct_ftp_cmd ct_srv_src
    ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm attack_cat label
""")
VPC_COLUMNS = _names("""
    version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end action
    log-status
""")
ZEEK_KINDS = {
    "zeek-dns": _names("trans_id qtype_name rcode_name"),
    "zeek-http": _names("request_body_len status_code uri"),
    "zeek-ssl": _names("established resumed ssl_history cipher"),
    "zeek-files": ("seen_bytes",),
    "zeek-other": _names("certificate.serial msg_types.0 percent_lost pkts_proc note notice"),
}
"""Zeek's logs besides conn, each with fields that it alone has."""
ALL_ZEEK_LOGS = "zeek-all"
"""The format that passes over none of Zeek's logs."""

PLAIN = Format(
    "plain",
    other_labels=_names("detailed_label attack_cat"),
    source=_names("src_ip source_ip src_addr source_address ip_src ipv4_src_addr client_ip"),
    target=_names(
        "dst_ip dest_ip destination_ip dst_addr destination_address ip_dst ipv4_dst_addr server_ip"
    ),
    target_port=_names("dst_port dest_port destination_port dport port_dst l4_dst_port server_port"),
)
"""Records of no known format. Its addresses and port stand in where a format's own are not found."""

FORMATS: tuple[Format, ...] = (
    Format(
        "zeek",
        signatures=(
            _names("id.orig_h id.resp_h id.resp_p"),
            # The logs that have no endpoints: files, x509, dhcp, capture_loss and stats.
            _names("ts fuid seen_bytes"),
            _names("ts certificate.serial certificate.not_valid_after"),
            _names("ts uids.0 msg_types.0"),
            _names("ts ts_delta percent_lost"),
            _names("ts peer pkts_proc"),
        ),
        id=("uid",),
        other_labels=_names("detailed_label det_label label_tactic label_technique label_binary label_cve"),
        no_label=("-", "(empty)"),
        time=("ts",),
        ignore=_names("id.orig_h id.resp_h tunnel_parents community_id *_l2_addr _write_ts _system_name"),
        categories=_names("proto service conn_state history ip_proto vlan inner_vlan"),
        duration=("duration",),
        bytes=_names("orig_ip_bytes resp_ip_bytes"),
        packets=_names("orig_pkts resp_pkts"),
        ports=_names("id.orig_p id.resp_p"),
        source=("id.orig_h",),
        target=("id.resp_h",),
        target_port=("id.resp_p",),
        replies=("resp_pkts",),
        state=("conn_state",),
        failed_states=_names("S0 REJ RSTOS0 SH"),
    ),
    Format(
        "suricata",
        signatures=(_names("event_type src_ip dest_ip flow_id"), _names("event_type stats.uptime")),
        id=("flow_id",),
        time=("timestamp",),
        ignore=_names("src_ip dest_ip host community_id parent_id pcap_cnt pcap_filename ether.*"),
        categories=_names("proto icmp_type icmp_code response_icmp_type response_icmp_code")
        + _names("tcp.tcp_flags tcp.tcp_flags_ts tcp.tcp_flags_tc"),
        only=("event_type", "flow"),
        other_events=_names("alert anomaly dns fileinfo http netflow stats tls"),
        start=("flow.start",),
        end=("flow.end",),
        bytes=_names("flow.bytes_toserver flow.bytes_toclient"),
        packets=_names("flow.pkts_toserver flow.pkts_toclient"),
        ports=_names("src_port dest_port"),
        replies=("flow.pkts_toclient",),
    ),
    Format(
        "goflow2",
        signatures=(_names("sampler_address sequence_num"), _names("time_flow_start_ns src_addr")),
        time=_names("time_received_ns time_received"),
        ignore=_names("time_* sequence_num *_addr *_address *_mac *_net *next_hop *_ip fragment_id")
        + _names("observation_*_id"),
        categories=_names("type etype proto tcp_flags icmp_type icmp_code ip_tos in_if out_if src_as dst_as")
        + _names("next_hop_as src_vlan dst_vlan vlan_id forwarding_status"),
        start=_names("time_flow_start_ns time_flow_start_ms time_flow_start"),
        end=_names("time_flow_end_ns time_flow_end_ms time_flow_end"),
        bytes=("bytes",),
        packets=("packets",),
        ports=_names("src_port dst_port"),
    ),
    Format(
        "nfdump",
        signatures=(
            _names("ts td sa da ibyt"),
            _names("firstSeen proto srcAddr dstAddr"),
            _names("firstSeen duration packets bytes flows"),
        ),
        time=_names("ts firstSeen"),
        ignore=_names("te tr sa da nh nhb ra ismc odmc idmc osmc mpls* eng exid")
        + _names("lastSeen received count engine exporterID *IP *Mac *Net obs*ID connectionID"),
        categories=_names("pr flg fwd stos dtos in out sas das dir svln dvln")
        + _names("proto flags fwdStatus tos srcTos dstTos input output srcAS dstAS nextAS prevAS direction")
        + _names("srcVlan dstVlan icmpType icmpCode endReason"),
        duration=_names("td duration"),
        bytes=_names("ibyt obyt bytes inBytes outBytes"),
        packets=_names("ipkt opkt packets inPackets outPackets"),
        ports=_names("sp dp srcPort dstPort"),
        source=("sa",),
        target=("da",),
        target_port=("dp",),
        summary="Summary",
    ),
    Format(
        "argus",
        signatures=(_names("SrcAddr DstAddr TotPkts TotBytes"),),
        time=("StartTime",),
        ignore=_names("LastTime SrcAddr DstAddr SrcMac DstMac SrcId Seq srcUdata dstUdata"),
        categories=_names("Proto Dir State sTos dTos"),
        duration=("Dur",),
        bytes=("TotBytes",),
        packets=("TotPkts",),
        ports=_names("Sport Dport"),
        replies=("DstPkts",),
        state=("State",),
        failed_states=_names("S_ S_RA INT REQ"),
    ),
    Format(
        "cicflowmeter",
        signatures=(
            _names("Flow_Duration Flow_IAT_Mean"),
            _names("Flow_Duration Fwd_Header_Length"),
            _names("Flow_Duration Tot_Fwd_Pkts"),
        ),
        other_labels=_names("Attempted_Category Label.1 Label_(2)"),
        no_label=("No Label", "NeedManualLabel"),
        time=("Timestamp",),
        ignore=_names("Flow_ID Source_IP Destination_IP Src_IP Dst_IP External_IP"),
        categories=("Protocol",),
        ports=_names("Source_Port Destination_Port Src_Port Dst_Port"),
        replies=_names("Total_Backward_Packets Tot_Bwd_Pkts Total_Bwd_packets"),
    ),
    Format(
        "unsw-nb15",
        signatures=(_names("sbytes dbytes sttl ct_state_ttl"),),
        other_labels=("attack_cat",),
        time=("stime",),
        ignore=_names("srcip dstip ltime stcpb dtcpb"),
        categories=_names("proto state service"),
        duration=("dur",),
        bytes=_names("sbytes dbytes"),
        packets=_names("spkts dpkts"),
        ports=_names("sport dsport"),
        target_port=("dsport",),
        replies=("dpkts",),
        headerless=(_UNSW,),
        telling_column=(4, "tcp|udp|icmp"),
    ),
    Format(
        "kdd",
        signatures=(_names("protocol_type src_bytes dst_host_srv_count"),),
        labels=_names("label class labels target attack outcome xAttack attack_type"),
        other_labels=_names("difficulty difficulty_level level attack_cat attack_class"),
        categories=_names("protocol_type service flag"),
        headerless=(_KDD, (*_KDD, "label"), (*_KDD, "label", "difficulty")),
        telling_column=(1, "tcp|udp|icmp"),
    ),
    Format(
        "aws-vpc",
        # A custom format may have any of the fields.
        signatures=(
            *((name, "log-status") for name in _names("interface-id account-id srcaddr dstaddr")),
            *(("srcaddr", "dstaddr", name) for name in _names("interface-id vpc-id subnet-id instance-id")),
            _names("srcaddr dstaddr start end action"),
            _names("pkt-srcaddr pkt-dstaddr"),
        ),
        other_labels=("reject-reason",),
        no_label=("-",),
        ignore=_names("version *-id *addr *-arn tgw-*-eni"),
        categories=_names("protocol tcp-flags traffic-path encryption-status"),
        only=("log-status", "OK"),
        other_events=_names("NODATA SKIPDATA"),
        time=("start",),
        start=("start",),
        end=("end",),
        bytes=("bytes",),
        packets=("packets",),
        ports=_names("srcport dstport"),
        source=_names("srcaddr pkt-srcaddr"),
        target=_names("dstaddr pkt-dstaddr"),
        state=("action",),
        failed_states=("REJECT",),
        headerless=(VPC_COLUMNS,),
        telling_column=(2, r"eni-\w+"),
    ),
    Format(
        "pmacct",
        signatures=(
            _names("stamp_inserted stamp_updated packets"),
            _names("event_type writer_id packets bytes"),
            _names("event_type ip_src ip_dst packets bytes"),
        ),
        labels=(),
        tags=_names("label class"),
        time=_names("timestamp_start timestamp_min timestamp_arrival stamp_inserted"),
        ignore=_names("event_type label writer_id stamp_* timestamp_* export_proto_* ip_src ip_dst peer_ip_*")
        + _names(
            "net_* mac_* post_nat_ip_* tunnel_ip_src tunnel_ip_dst tunnel_mac_* flow_label mpls_label_*"
        ),
        categories=_names("ip_proto tcp_flags tos etype vlan vlan_in vlan_out iface_in iface_out tag tag2")
        + _names("as_src as_dst peer_as_src peer_as_dst fwd_status"),
        start=("timestamp_start",),
        end=("timestamp_end",),
        bytes=("bytes",),
        packets=("packets",),
        ports=_names("port_src port_dst"),
    ),
    Format(
        "ecs",
        signatures=(
            _names("netflow.type netflow.exporter.version"),
            _names("source.ip destination.ip network.transport"),
            _names("source.ip destination.ip network.bytes"),
        ),
        time=_names("event.start @timestamp"),
        ignore=_names("@metadata.* @version agent.* ecs.* host.* observer.* related.* input.* data_stream.*")
        + _names("log.offset *.id *.ip *.mac *address event.created event.ingested event.end event.original")
        + _names("netflow.exporter.* netflow.*time* netflow.flow_start* netflow.flow_end_*seconds")
        + _names("netflow.*next_hop* netflow.*_prefix"),
        categories=_names("network.iana_number netflow.protocol_identifier netflow.tcp_control_bits")
        + _names("netflow.ip_class_of_service netflow.ingress_interface netflow.egress_interface")
        + _names("netflow.vlan_id netflow.flow_end_reason source.as.number destination.as.number"),
        only=("netflow.type", "netflow_flow"),
        duration=("event.duration",),
        duration_unit=1e-9,
        bytes=("network.bytes",),
        packets=("network.packets",),
        ports=_names("source.port destination.port"),
        replies=("destination.packets",),
    ),
    Format(
        "nfstream",
        signatures=(("bidirectional_first_seen_ms",), _names("src2dst_packets dst2src_packets")),
        time=("bidirectional_first_seen_ms",),
        ignore=_names("*_seen_ms *_oui"),
        categories=_names("expiration_id protocol ip_version vlan_id tunnel_id"),
        duration=("bidirectional_duration_ms",),
        duration_unit=1e-3,
        bytes=("bidirectional_bytes",),
        packets=("bidirectional_packets",),
        ports=_names("src_port dst_port"),
        replies=("dst2src_packets",),
    ),
)
FORMATS += tuple(replace(FORMATS[0], name=kind, signatures=()) for kind in (*ZEEK_KINDS, ALL_ZEEK_LOGS))
ONCE_PLAIN = frozenset(["nfdump", "aws-vpc", "pmacct", "ecs", "nfstream"])
"""Formats whose records, or in nfdump's case the newer ones, driftmill 0.1.0 read as plain."""


def format_names() -> list[str]:
    return [known.name for known in (*FORMATS, PLAIN)]


def find_format(field_names: Iterable[str], choice: str = "auto") -> Format:
    """The format of that name or, for "auto", the one that these fields show."""
    if choice == "auto":
        keys = set(map(key, field_names))
        for known in FORMATS:
            if any(keys.issuperset(map(key, signature)) for signature in known.signatures):
                return known
        return PLAIN
    for known in (*FORMATS, PLAIN):
        if known.name == choice:
            return known
    raise UserError(f"there is no format {choice!r}; choose from auto, {', '.join(format_names())}")
