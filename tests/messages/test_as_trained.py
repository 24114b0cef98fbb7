import pytest

from driftmill.config import Fields
from driftmill.records.as_trained import TrainedReading
from tests.messages.reading import features
from tests.messages.shipped import ECS, as_bytes, connections, other_log


def read(learned, record):
    return features(TrainedReading(Fields(), learned).decode([as_bytes(record)]).batches)


def test_a_model_gets_the_reading_that_it_was_trained_on():
    dns = other_log(connections(1)[0], trans_id=4)
    with pytest.warns(UserWarning, match="read as they were"):
        assert (
            read(["network.bytes", "netflow.flow_end_sys_up_time"], ECS)[0]["netflow.flow_end_sys_up_time"]
            == 9
        )
    assert read(["trans_id"], dns)[0]["trans_id"] == 4
    assert read(["id.resp_p", "conn_state"], dns) == []


@pytest.mark.filterwarnings("error")
def test_absent_fields_do_not_change_the_reading():
    assert "bytes_per_second" in read(["network.bytes", "absent"], ECS)[0]
    assert read(["a"], {}) == [{}]
