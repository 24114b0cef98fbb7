"""A worker with `--task regression`, on a real Kafka."""

import json

import numpy as np
import pytest
from sklearn.metrics import r2_score

from driftmill.config import OperatorConfig
from driftmill.models import load_model
from tests.consumers.terminal import address
from tests.pipeline import Worker, configured, driftmill, read, scan, send, wait_until


def test_from_a_replayed_file_to_an_exported_model(config, tmp_path):
    x = np.random.default_rng(0).normal(size=(1500, 2)).round(3)
    y = (2 * x[:, 0] + x[::-1, 1] / 5).round(3)
    np.savetxt(path := tmp_path / "prices.csv", np.c_[x, y], "%g", ",", header="a,b,price", comments="")
    config = configured(config, "elm", partitions=1)
    with Worker(config, "--task", "regression") as worker:
        replayed = driftmill("replay", path, "--task", "regression", "--label-delay", 200, *address(config))
        assert "label price" in replayed.stdout
        send(config, "records", [{"id": "odd", "a": 0, "b": 0, "label": "a lot"}])
        [letter] = scan(config, "dead_letters", 1)
        assert dict(letter.headers())["cause"] == b"not-a-number"
        assert json.loads(letter.value()) == {"id": "odd", "label": "a lot"}
        wait_until(lambda: worker.metric("driftmill_labels_learned_total") == len(y), "the labels")
        send(
            config,
            "records",
            [{"id": f"n{n}", "a": a, "b": b, "label": y[n].item()} for n, (a, b) in enumerate(x.tolist())],
        )
        last = {each["id"]: each for each in read(config, "predictions", 2 * len(y) + 1)}
        said = [last[f"n{n}"] for n in range(len(y))]
        assert r2_score(y, [each["prediction"] for each in said]) > 0.95
        assert all(each["interval"][0] <= each["prediction"] <= each["interval"][1] for each in said)
        wait_until(lambda: worker.metric("driftmill_recent_r2") > 0.95, "the gauge")
        assert worker.metric("driftmill_recent_coverage") == pytest.approx(0.9, abs=0.06)
        assert "Warning" not in worker.output
    assert driftmill("model", "export", "elm", tmp_path / "model", *address(config)).returncode == 0
    model = load_model(tmp_path / "model")
    assert model.predict({"a": 1, "b": 0}) == [pytest.approx(2, abs=0.2)]
    assert model.predict_interval({"a": 1, "b": 0}) == [pytest.approx([1.67, 2.33], abs=0.25)]
    assert not hasattr(model, "classes_")

    classifier = Worker(configured(config, OperatorConfig("elm")))
    try:
        wait_until(lambda: "stored regression model, not classification" in classifier.output, "the refusal")
    finally:
        classifier.kill()
