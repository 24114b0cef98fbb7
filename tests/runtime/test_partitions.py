"""Many partitions on one worker, and what it says while it waits."""

import os
from pathlib import Path

import pytest
from confluent_kafka import KafkaException, Producer

from driftmill.kafka.connection import producer_settings
from driftmill.kafka.topics import ensure_topics
from tests.chaos.audit import audit
from tests.pipeline import Worker, blobs, configured, driftmill, read, send, wait_until


def test_sixteen_partitions_fit_1024_files_fence_old_ids_and_say_when_they_compile(config, tmp_path):
    config, gate = configured(config, "elm", "randpg", partitions=16), tmp_path / "gate"
    ensure_topics(config)
    frozen = Producer(producer_settings(config) | {"transactional.id": f"{config.name}.operator.elm.5"})
    frozen.init_transactions(60)
    frozen.begin_transaction()
    frozen.produce(config.topic_names().predictions, b"never committed")
    frozen.flush(60)

    def watch():
        return driftmill("watch", "--broker", config.broker, "--name", config.name).stdout

    program, environment = [Path(__file__).with_name("slow_worker.py")], os.environ | {"GATE": str(gate)}
    with Worker(config, env=environment, program=program) as worker:
        with pytest.raises(KafkaException, match="FENCED"):
            frozen.commit_transaction(60)
        send(config, "records", blobs(2000))
        wait_until(lambda: "Waiting: compiling kernels" in worker.output)
        status, text = worker.get("/readyz")
        assert (status, "compiling kernels" in text) == (503, True)
        wait_until(lambda: "Waiting: compiling kernels" in watch())
        gate.touch()
        read(config, "predictions", 4000)
        worker.wait_ready()
        wait_until(lambda: "Waiting" not in watch())
    assert audit(config, range(2000)).faults() == {}
