"""What each envelope and encoding costs the decoder, beside the same records bare."""

import json
from collections.abc import Callable

from benchmarks import report
from benchmarks.replay import cpu_seconds
from driftmill.config import Fields
from driftmill.records.decoder import RecordDecoder
from tests.messages import shipped

ROWS = 2000
REPEATS = 30
_TYPES = {str: "string", int: "int64", float: "double"}


def main() -> None:
    flows = shipped.connections(ROWS)
    schema = [
        {"field": key, "type": _TYPES[type(value)], "optional": True} for key, value in flows[0].items()
    ]
    streams = {
        "In the Kafka plugin's tag": list(map(shipped.zeek_plugin, flows)),
        "In Kafka Connect's schema and payload": [shipped.connect(flow, schema) for flow in flows],
        "In a Debezium change": list(map(shipped.debezium, flows)),
        "In Filebeat's `message`": list(map(shipped.WRAPPERS["filebeat"], flows)),
    }
    runs = {name: _run(messages, Fields()) for name, messages in streams.items()}
    runs["goflow2's Protobuf"] = _run([shipped.goflow2_binary()] * ROWS, Fields(format="goflow2"))
    bare, lines = _run(flows, Fields()), []
    for name, run in runs.items():
        # In pairs, so that neither always finds the processor's cache cold after a slower run.
        seconds = cpu_seconds({"bare": bare, name: run}, REPEATS)
        lines.append((name, f"{1e6 * seconds[name] / ROWS:.1f}", f"{seconds['bare'] / seconds[name]:.0%}"))
    report.publish(
        "benchmarks", "envelopes", report.table(("Messages", "Microseconds each", "Of the bare rate"), lines)
    )


def _run(records: list, fields: Fields) -> Callable[[], object]:
    messages = [
        each if isinstance(each, bytes) else json.dumps(each, separators=(",", ":")).encode()
        for each in records
    ]
    decoder = RecordDecoder(fields)
    assert sum(map(len, decoder.decode(messages, str).batches)) == ROWS
    return lambda: decoder.decode(messages, str)


if __name__ == "__main__":
    main()
