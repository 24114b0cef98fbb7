"""Real tables, whole, from `replay` to predictions."""

import json

import msgspec
import pytest

from driftmill.events import Prediction
from tests import shared_data
from tests.pipeline import Worker, configured, driftmill, scan


@pytest.mark.parametrize(
    ("name", "rows", "labels"), [("covertype", 581_012, "all"), ("nsl_kdd_train20", 25_192, "requested")]
)
def test_each_record_gets_one_prediction(config, name, rows, labels):
    path, config = shared_data.table(name), configured(config, "randpg")
    with Worker(config):
        result = driftmill(
            "replay", path, "--broker", config.broker, "--name", config.name, "--labels", labels, "--json"
        )
        assert json.loads(result.stdout)["rows"] == rows
        decode = msgspec.json.Decoder(Prediction).decode
        ids = [int(decode(message.value()).id) for message in scan(config, "predictions", rows)]
    assert ids == list(range(rows))
