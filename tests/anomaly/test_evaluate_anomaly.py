import json

import numpy as np
from click.testing import CliRunner

from driftmill.models import load_model
from driftmill_producers.commands.evaluate import evaluate
from tests.anomaly.odd_streams import planted


def evaluated(folder, x, labels, *flags):
    lines = [",".join([*map(str, row), label]) for row, label in zip(x.round(3), labels, strict=True)]
    (folder / "rows.csv").write_text("\n".join(["a,b,c,label", *lines]))
    out = folder / "predictions.csv"
    arguments = [str(folder / "rows.csv"), "--learner", "anomaly", "--json", "--predictions", str(out)]
    done = CliRunner().invoke(evaluate, [*arguments, *flags], catch_exceptions=False)
    return json.loads(done.stdout), out.read_text()


def test_a_files_labels_score_it_and_reach_it_only_on_request(tmp_path):
    x, y = planted(2000, columns=3)
    labels = np.where(y, "scan", "BENIGN")
    result, predictions = evaluated(tmp_path, x, labels, "--save-model", str(tmp_path / "model"))
    assert (result["scored"], result["anomalies"], result["labels_used"]) == (1800, y[200:].sum(), 0)
    assert min(result["roc_auc"], result["average_precision"]) > 0.95
    flags = np.array([line.endswith("true") for line in predictions.splitlines()[1:]])
    assert (result["flagged"], result["precision"]) == (flags.sum(), y[flags].mean())
    assert evaluated(tmp_path, x, labels[::-1])[1] == predictions
    assert evaluated(tmp_path, x, labels, "--label-budget", "0.01")[0]["labels_used"] == 18
    records = [{"a": 0, "b": 0, "c": 0}, {"a": 0, "b": 50, "c": 0}]
    assert load_model(tmp_path / "model").predict(records) == [False, True]


def test_a_file_shorter_than_the_warm_up_is_said_to_be(tmp_path):
    result, _ = evaluated(tmp_path, planted(150, columns=3)[0], ["ok", "scan"] * 75)
    assert "no row was scored, as anomaly warms up on the first 200" in result["warnings"]
