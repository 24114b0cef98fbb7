"""Live accuracy at a 5% budget on one partition and on four, with `replay` answering the requests."""

import statistics

from benchmarks import rig, tables
from benchmarks.report import publish, table
from tests.pipeline import Worker, configured, driftmill, read

STREAMS = ("nsl_kdd_train20", "penbased")
UNSCORED = 1100


def accuracy(address, name, data, partitions):
    truth = tables.load(name, None, data).labels
    config = configured(rig.new_config(address, partitions=partitions), "auto")
    order = ["--shuffle", 0] if name in tables.SHUFFLED else []
    with Worker(config):
        where = ["--broker", address, "--name", config.name]
        driftmill(
            "replay",
            data / f"{name}.csv.gz",
            *where,
            *order,
            "--labels",
            "requested",
            "--lead",
            500,
            check=True,
        )
        scored = [each for each in read(config, "predictions", len(truth)) if int(each["id"]) >= UNSCORED]
    return 100 * sum(each["prediction"] == truth[int(each["id"])] for each in scored) / len(scored)


def main():
    parser = tables.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    options, rows = parser.parse_args(), []
    with rig.broker() as address:
        for name in STREAMS:
            one, four = (
                statistics.mean(
                    accuracy(address, name, options.data, partitions) for _ in range(options.repeats)
                )
                for partitions in (1, 4)
            )
            rows.append((name, f"{one:.1f}%", f"{four:.1f}%", f"{four - one:+.1f}"))
    publish("benchmarks", "scale-out", table(["Stream", "One partition", "Four", "Points"], rows))


if __name__ == "__main__":
    main()
