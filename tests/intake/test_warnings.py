"""What a worker says when its input is of no use, or must wait."""

import os
from pathlib import Path

from tests.intake.broker_acts import watch
from tests.pipeline import Worker, blobs, configured, read, send, wait_until

DELETE = {"before": {"id": 1, "a": 1}, "after": None, "op": "d", "source": {"table": "t"}, "ts_ms": 1}


def test_useless_records_and_held_labels_are_named_until_they_pass(config, tmp_path):
    config, gate = configured(config, "elm", pending_rows=400), tmp_path / "gate"
    gate.touch()

    def warnings():
        return " ".join(read(config, "status", 1)[-1]["warnings"])

    program = [Path(__file__).with_name("gated_worker.py")]
    with Worker(config, env=os.environ | {"GATE": str(gate)}, program=program) as worker:
        for messages, words in [
            ([b"a,b,c"] * 20, "are dead letters, mostly `broken-json`"),
            ([DELETE] * 100, "are passed over, mostly `debezium-delete`"),
            ([{"id": f"bare-{i}", "a": None} for i in range(500)], "have no usable field"),
        ]:
            send(config, "records", messages)
            wait_until(lambda: words in warnings(), words)  # noqa: B023
            assert worker.output.count(words) == 1
            assert words in watch(config)
        assert worker.metric('driftmill_intake_passed_over_by_kind_total{kind="debezium-delete"') == 100

        # Labels run far ahead of their records, which wait on their topic.
        gate.unlink()
        send(config, "records", blobs(2000, labelled=False))
        labels = [{"id": row["id"], "label": row["label"]} for row in blobs(400)]
        send(config, "labels", labels[:200])
        wait_until(lambda: worker.metric('driftmill_joiner_labels_total{outcome="early"}') == 200)
        send(config, "labels", labels[200:] * 5)
        wait_until(lambda: "labels wait on their topic" in worker.get("/readyz")[1])
        assert worker.get("/readyz")[0] == 503
        wait_until(lambda: "Waiting: labels wait on their topic" in watch(config))
        gate.touch()
        wait_until(lambda: worker.metric('driftmill_joiner_labels_total{outcome="joined"}') == 400)
        worker.wait_ready()
        wait_until(lambda: "most recent" not in warnings() and not read(config, "status")[-1]["waiting"])
