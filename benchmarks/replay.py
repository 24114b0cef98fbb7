"""Replay beside a bare producer loop, its memory at two lengths, and the decoder beside a bare parse."""

import gc
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

import msgspec
from confluent_kafka import Producer

from benchmarks import report, tables
from driftmill.config import Config, Fields
from driftmill.devbroker.broker import LocalBroker
from driftmill.kafka.connection import connect, producer_settings
from driftmill.kafka.topics import ensure_topics
from driftmill.records.decoder import RecordDecoder
from driftmill_producers.replay.encoding import arrow_messages, json_messages
from driftmill_producers.replay.job import Plan, Replay
from driftmill_producers.replay.outgoing import read_outgoing
from driftmill_producers.replay.sender import sender_settings
from driftmill_producers.sources import open_source

ROWS = 100_000
DECODED_ROWS = 2000
REPEATS = 5


def messages(path: Path, rows: int, encode: Callable = json_messages) -> list[bytes]:
    """Those that a replay would send."""
    outgoing = read_outgoing(open_source(str(path), Fields()), Fields(), False, rows)
    return [message for each in outgoing for message in encode(each.records(Fields(), True))]


def bare_loop(config: Config, records: list[dict[str, Any]]) -> None:
    """Reads no file: its records are ready in memory."""
    producer = Producer(producer_settings(config) | sender_settings())
    topic, encode = config.topic_names().records, msgspec.json.Encoder().encode
    for record in records:
        message = encode(record)
        while True:
            try:
                producer.produce(topic, message)
                break
            except BufferError:
                producer.poll(0.01)
    if producer.flush(60):
        raise SystemExit("the bare loop's messages were not delivered")


def replay(config: Config, path: Path, plan: Plan) -> None:
    Replay(config, open_source(str(path), config.fields), plan).run()


def cpu_seconds(runs: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """The median for each, over all threads, taken in turns."""
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(repeats):
        for name, run in runs.items():
            began = time.process_time()
            run()
            seconds[name].append(time.process_time() - began)
    return {name: median(each) for name, each in seconds.items()}


def speed(config: Config, path: Path) -> str:
    records = list(map(msgspec.json.decode, messages(path, ROWS)))
    gc.freeze()
    runs = {
        "Bare loop: encode and produce": lambda: bare_loop(config, records),
        "`replay`: read the gzipped file too": lambda: replay(config, path, Plan(limit=ROWS)),
        "`replay --format arrow`": lambda: replay(config, path, Plan(limit=ROWS, format="arrow")),
    }
    seconds = cpu_seconds(runs, REPEATS)
    bare = next(iter(seconds.values()))
    lines = [(name, f"{ROWS / each:,.0f}", f"{bare / each:.2f}") for name, each in seconds.items()]
    return report.table(("Covertype", "Rows a CPU-second", "Against the bare loop"), lines)


def memory(config: Config, path: Path) -> str:
    lines = []
    for rows in (58_000, 580_000):
        flags = ["--broker", config.broker, "--name", config.name, "--limit", str(rows)]
        command = [sys.executable, "-m", "driftmill", "replay", str(path), *flags]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            raise SystemExit("the replay failed")
        lines.append((f"{rows:,}", f"{usage.ru_maxrss / (2**20 if sys.platform == 'darwin' else 2**10):.0f}"))
    return report.table(("Rows replayed", "Peak memory, MiB"), lines)


def decoding(path: Path) -> list[str]:
    lines, blocks = messages(path, DECODED_ROWS), messages(path, DECODED_ROWS, arrow_messages)
    decoder, parse = RecordDecoder(Fields()), msgspec.json.Decoder().decode
    runs = {
        "parse": lambda: [len(parse(line)) for line in lines],
        "json": lambda: decoder.decode(lines, str),
        "arrow": lambda: decoder.decode(blocks, str),
    }
    seconds = cpu_seconds(runs, 10 * REPEATS).values()
    return [path.name.partition(".")[0], *(f"{1e6 * each / DECODED_ROWS:.2f}" for each in seconds)]


def main() -> None:
    parser = tables.parser(__doc__)
    parser.add_argument("--broker", help="a running Kafka [default: start one]")
    options = parser.parse_args()
    covertype, flows = (options.data / f"{name}.csv.gz" for name in ("covertype", "nsl_kdd_train20"))
    with ExitStack() as stack:
        broker = options.broker or stack.enter_context(LocalBroker()).address
        config = Config(broker=broker, name=f"bench-{uuid.uuid4().hex[:8]}")
        ensure_topics(config, ["records"])
        # Memory first: a child's peak starts from its parent's size.
        peaks = memory(config, covertype)
        rates = speed(config, covertype)
        admin = connect(config)
        admin.delete_topics([config.topic_names().records])[config.topic_names().records].result()
    header = ("Microseconds a record", "msgspec to a dict", "JSON to rows", "Arrow to rows")
    decoded = report.table(header, map(decoding, (covertype, flows)))
    report.publish("benchmarks", "replay", f"{rates}\n\n{peaks}\n\n{decoded}")


if __name__ == "__main__":
    main()
