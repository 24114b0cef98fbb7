"""POST /api/predict."""

import json

import pytest

from driftmill.models import load_model
from driftmill_consumers.console.api.predict import MOST_RECORDS
from driftmill_consumers.console.gate import MOST_BODY_BYTES
from tests.pipeline import blobs, driftmill, read, wait_until


def predict(live, records, **options):
    """Waits until a trained model is stored."""

    def answered():
        status, answer = live.server.call("predict", {"records": records} | options)
        assert status in (200, 503), answer
        return status == 200 and answer

    return wait_until(answered, "a stored model")


def test_the_answers_are_those_of_load_model_on_the_same_version(live, tmp_path):
    address = "--broker", live.config.broker, "--name", live.config.name
    records = [record | {"note": live.html} for record in blobs(300, 5000, labelled=False, seed=1)]
    path = tmp_path / "main.model"

    def answer_and_export():
        answer = predict(live, records, operator="main", probabilities=True)
        assert driftmill("model", "export", "main", path, *address).returncode == 0
        # Versions only grow, so one that is the newest afterwards was the newest all along.
        listed = json.loads(driftmill("model", "list", "--json", *address).stdout)["models"]
        (newest,) = (each for each in listed if (each["operator"], each["partition"]) == ("main", 0))
        return newest["offset"] == answer["model"]["version"] and answer["predictions"]

    answers, model = wait_until(answer_and_export, "the model to rest"), load_model(path)
    assert [each["prediction"] for each in answers] == model.predict(records)
    assert len({each["prediction"] for each in answers}) >= 3
    for answer, expected in zip(answers, model.predict_proba(records), strict=True):
        assert answer["probabilities"] == pytest.approx({str(k): p for k, p in expected.items()}, abs=1e-4)


def test_answers_have_the_shape_of_the_topics_messages(live):
    sent = {message["operator"]: message for message in read(live.config, "predictions")}
    for operator, message in sent.items():
        (answer,) = predict(live, blobs(1, 77), operator=operator)["predictions"]
        assert (answer["id"], answer["operator"], list(answer)) == (77, operator, list(message))
    assert len(sent) == 4


def test_the_champion_answers_by_default(live):
    champion = live.server.call("models")[1]["champion"]
    assert predict(live, blobs(1))["model"]["operator"] == champion


def test_records_of_unknown_fields_get_a_warning(live):
    for _ in range(2):
        assert "none of the model's fields" in predict(live, [{"z": 1}])["warnings"][0]
    assert "warnings" not in predict(live, [{"a": float("nan"), "b": 1}])


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (b"\xff\xfe\xfd", 400, "not JSON"),
        (b"[" * 5000, 400, "not JSON"),
        ([{"a": 1}], 422, "records"),
        ({"records": {"a": 1}}, 422, "records"),
        ({"records": [{"a": 1}, 2]}, 422, "record 1 is not an object"),
        ({"records": [{"a": 1}, {"id": [1]}]}, 422, "record 1 cannot be read"),
        ({"records": [{"a": "\ud800"}]}, 422, "surrogates"),
        ({"records": [], "operater": "main"}, 422, "operater"),
        ({"records": [], "operator": ["main"]}, 422, "must be text"),
        ({"records": [], "operator": "nobody"}, 404, "only main, randpg"),
        ({"records": [{}] * (MOST_RECORDS + 1)}, 413, "10,000 records"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_with_its_cause(live, body, status, cause):
    predict(live, [])
    got, answer = live.server.call("predict", body)
    assert (got, cause in answer["error"]) == (status, True), answer


def test_a_large_body_is_refused_whether_or_not_it_says_its_length(live):
    assert live.server.call("predict", b" " * 2 * MOST_BODY_BYTES, Connection="close")[0] == 413
    assert live.server.call("predict", iter([b" " * MOST_BODY_BYTES, b" "]))[0] == 413
