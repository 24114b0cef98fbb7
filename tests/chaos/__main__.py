"""The long chaos run: `make chaos`."""

import argparse
import random
import sys
import time
from collections import Counter

from benchmarks.report import publish
from driftmill.config import Config
from driftmill.devbroker.broker import LocalBroker
from tests.chaos.storm import FAULTS, Storm
from tests.pipeline import configured

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, default=112)
parser.add_argument("--records", type=int, default=1_000_000)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

plan = [FAULTS[i % len(FAULTS)] for i in range(options.faults)]
random.Random(options.seed).shuffle(plan)
with LocalBroker() as kafka:
    config = configured(Config(broker=kafka.address, partitions=2, snapshot_seconds=5), "auto", "randpg")
    began = time.monotonic()
    with Storm(config, kafka, options.seed) as storm:
        for number, fault in enumerate(plan, 1):
            print(
                f"{time.monotonic() - began:5.0f} s  {storm.traffic.records:9,} records  {number}: {fault}",
                flush=True,
            )
            storm.inject(fault)
        while storm.traffic.records < options.records:
            time.sleep(1)
        findings = storm.finish()

kinds = ", ".join(f"{fault} ({count})" for fault, count in sorted(Counter(plan).items()))
rows = [f"| {name.replace('_', ' ').capitalize()} | {count} |" for name, count in vars(findings).items()]
summary = f"{len(plan)} faults over {storm.traffic.records:,} records, seed {options.seed}: {kinds}."
publish("guarantees", "chaos", "\n".join([summary, "", "| Check | Found |", "|---|---:|", *rows]))
sys.exit(bool(findings.faults()))
