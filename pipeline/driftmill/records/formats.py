"""What is known of each flow format, as data.

Names are compared by `key`, so `src_addr` also stands for `SrcAddr`. In `ignore`, `*` is a wildcard.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from driftmill.errors import UserError

Names = tuple[str, ...]


@dataclass(frozen=True)
class Format:
    name: str
    signatures: tuple[Names, ...] = ()
    """Records are of this format if they have all the fields of any one signature."""
    id: Names = ()
    labels: Names = ("label",)
    """The first of these that a record has is its label."""
    other_labels: Names = ()
    """Fields that give the label away. One is the label only if the user says so."""
    no_label: Names = ()
    time: Names = ()
    ignore: Names = ()
    categories: Names = ()
    only: tuple[str, str] | None = None
    """A field and a value: records with another value there are passed over."""
    duration: Names = ()
    """In seconds. Where there is none, it is the time from `start` to `end`."""
    start: Names = ()
    end: Names = ()
    bytes: Names = ()
    """Summed, as are `packets`."""
    packets: Names = ()
    ports: Names = ()
    source: Names = ()
    """The address that began the flow. With `target` it makes the entities. The first found is taken."""
    target: Names = ()
    target_port: Names = ()
    replies: Names = ()
    """The packets that came back. A flow with none has failed."""
    state: Names = ()
    failed_states: Names = ()
    """The values of `state` that also mean failure."""
    summary: str | None = None
    """The line that, with the two after it, ends the tool's output."""
    headerless: tuple[Names, ...] = ()
    """The columns of the files that are published without a header."""
    protocol_column: int = 0
    """Where such a file has its protocol's name, by which it is told from others as wide."""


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

FORMATS = (
    Format(
        "zeek",
        signatures=(_names("id.orig_h id.resp_h id.resp_p"),),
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
        signatures=(_names("ts td sa da ibyt"),),
        time=("ts",),
        ignore=_names("te tr sa da nh nhb ra ismc odmc idmc osmc mpls* eng exid"),
        categories=_names("pr flg fwd stos dtos in out sas das dir svln dvln"),
        duration=("td",),
        bytes=_names("ibyt obyt"),
        packets=_names("ipkt opkt"),
        ports=_names("sp dp"),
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
        protocol_column=4,
    ),
    Format(
        "kdd",
        signatures=(_names("protocol_type src_bytes dst_host_srv_count"),),
        labels=_names("label class labels target attack outcome xAttack attack_type"),
        other_labels=_names("difficulty difficulty_level level attack_cat attack_class"),
        categories=_names("protocol_type service flag"),
        headerless=(_KDD, (*_KDD, "label"), (*_KDD, "label", "difficulty")),
        protocol_column=1,
    ),
)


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
