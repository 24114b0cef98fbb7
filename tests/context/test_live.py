"""Context and alerts on a real broker: four partitions far out of step, two workers, and a kill."""

import msgspec
import numpy as np
from confluent_kafka import Producer

from driftmill.config import Fields, OperatorConfig
from driftmill.context.fold import Context
from driftmill.entries import Records
from driftmill.kafka.connection import producer_settings
from driftmill.kafka.topics import ensure_topics
from driftmill.rows import Batch
from driftmill.wire.log import decode_entry
from driftmill_producers.traffic import ATTACKERS, Traffic
from tests.context.flows import columns, from_table
from tests.pipeline import PATIENCE, Worker, configured, read, scan, wait_until

PARTITIONS = 4
ACCEPTED = 'driftmill_intake_accepted_total{topic="records"}'


def send_out_of_step(config, records):
    """Deals the records evenly, and writes one whole partition after another."""
    producer = Producer(producer_settings(config))
    for partition in range(PARTITIONS):
        for record in records[partition::PARTITIONS]:
            producer.produce(config.topic_names().records, msgspec.json.encode(record), partition=partition)
    assert producer.flush(PATIENCE) == 0


def are_counted(sent, flagged):
    """Whether each attacker has one alert, which counts each of its flagged rows once."""
    alerts = [each for each in {a["alert"]: a for a in sent}.values() if each["entity"] in ATTACKERS.values()]
    return sorted(alert["entity"] for alert in alerts) == sorted(ATTACKERS.values()) and all(
        50
        < alert["count"]
        == sum(
            row["id.orig_h"] == alert["entity"] and alert["first"] <= row["ts"] <= alert["last"]
            for row in flagged
        )
        for alert in alerts
    )


def test_every_row_has_the_context_that_it_has_offline_and_each_attack_is_one_alert(config):
    operators = OperatorConfig(learner="anomaly"), OperatorConfig(learner="elm", context=True)
    config = configured(config, *operators, partitions=PARTITIONS, fields=Fields(carry=("id.orig_h", "ts")))
    ensure_topics(config)
    table = Traffic().table().drop_columns("label")
    records = table.to_pylist()
    send_out_of_step(config, records[:12_000])
    with Worker(config) as one, Worker(config) as other:
        wait_until(lambda: one.metric(ACCEPTED) + other.metric(ACCEPTED) >= 12_000, "the backlog")
        before = [worker.metric(ACCEPTED) for worker in (one, other)]
        send_out_of_step(config, records[12_000:14_000])
        gains = lambda: [w.metric(ACCEPTED) - had for w, had in zip((one, other), before, strict=True)]  # noqa: E731
        wait_until(lambda: any(gains()), "the reader to show itself")
        (one if gains()[0] else other).kill()
        send_out_of_step(config, records[14_000:])
        predictions = read(config, "predictions", 2 * len(records))
        assert len(predictions) == 2 * len(records)
        flagged = [each["fields"] for each in predictions if each["prediction"] is True]
        wait_until(lambda: are_counted(read(config, "alerts"), flagged), "each attack's last alert")
        sent = read(config, "alerts")
    assert len({(alert["alert"], alert["count"]) for alert in sent}) == len(sent)
    assert len({alert["alert"] for alert in sent}) <= len(ATTACKERS) + 5
    entries = [decode_entry(message.value()) for message in scan(config, "log")]
    live = Batch.join([entry.batch for entry in entries if isinstance(entry, Records)])
    offline = Context().add_to(from_table(table))
    assert len(live) == len(offline)
    np.testing.assert_equal(columns(live[np.argsort(live.times)]), columns(offline))
