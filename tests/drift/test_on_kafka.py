"""The whole story on Apache Kafka: a change of concept, its alarm, the requests, and recovery."""

import numpy as np
import pytest

from driftmill.config import OperatorConfig
from driftmill.events import ALARM_KINDS
from tests.pipeline import Worker, configured, read, send, wait_until
from tests.streams import NAMES, points, swapped

ROUND, CHANGE, ROWS = 500, 2500, 6000


@pytest.mark.long
def test_a_change_of_concept_is_announced_asked_about_and_learned(config):
    config = configured(config, OperatorConfig(learner="auto", label_budget=0.1), partitions=1)
    x, classes = points(ROWS)
    truth = NAMES[swapped(classes, (CHANGE, None))]
    records = [{"id": i} | dict(zip("abcdef", row, strict=True)) for i, row in enumerate(x.tolist())]
    requests = []
    with Worker(config) as worker:
        for end in range(ROUND, ROWS + 1, ROUND):
            send(config, "records", records[end - ROUND : end])
            predictions = read(config, "predictions", at_least=end)
            fresh = read(config, "label_requests")[len(requests) :]
            requests.extend(fresh)
            send(config, "labels", [{"id": each["id"], "label": str(truth[each["id"]])} for each in fresh])
            wait_until(
                lambda: worker.metric("driftmill_labels_answered_total") == len(requests), "the answers"
            )
        events = read(config, "drift", at_least=1)

    (alarm,) = (event for event in events if event["kind"] in ALARM_KINDS)
    assert (alarm["kind"], alarm["operator"], alarm["partition"]) == ("concept", "auto", 0)
    assert CHANGE < alarm["row"] <= CHANGE + 2 * ROUND
    assert set(alarm["features"][:2]) == {"a", "b"}

    assert len(requests) <= 0.1 * ROWS + config.chunk
    assert all(request["record"] == records[request["id"]] for request in requests)
    hurried = [request["id"] for request in requests if request["reason"] == "drift"]
    assert hurried
    assert min(hurried) >= alarm["row"]

    right = np.array([each["prediction"] == truth[each["id"]] for each in predictions])
    assert right[CHANGE - 1000 : CHANGE].mean() > 0.95
    assert right[CHANGE : CHANGE + ROUND].mean() < 0.5
    assert right[-1000:].mean() > 0.95
