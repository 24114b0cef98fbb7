"""What `watch`, `report` and `export` show of an operator that predicts numbers."""

import functools
import io

import numpy as np
import pyarrow.parquet
import pytest
from sklearn.metrics import mean_absolute_error, r2_score

from driftmill.config import OperatorConfig
from driftmill.events import Prediction
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import Batch, Rows
from driftmill_consumers.export.files import prediction_row, write_part
from driftmill_consumers.report import write_report
from driftmill_consumers.summary import summarise
from tests.consumers.samples import history
from tests.consumers.test_watch import drawn


@functools.cache
def played(partition):
    """Statuses, labels and predictions. The partitions' labels lie at different levels."""
    x = np.random.default_rng(partition).normal(size=(1000 + 500 * partition, 2))
    y = x[:, 0] + 3 * partition + x[::-1, 1] / 3
    operator = Operator(OperatorConfig("elm", "price", task="regression"), partition)
    batch = Batch.of(Rows.from_numbers(x), range(len(x)), y.tolist())
    steps = [(operator.status(), output.predictions) for _, output in play(operator, [batch])]
    return [status for status, _ in steps], y[100:], np.concatenate([said for _, said in steps[1:]])


def test_partitions_add_up_to_the_score_of_all_rows():
    statuses, labels, predictions = (
        np.concatenate(parts) for parts in zip(played(0), played(1), strict=True)
    )
    total = summarise(statuses).total
    assert total.r2 == pytest.approx(r2_score(labels, predictions))
    assert total.mae == pytest.approx(mean_absolute_error(labels, predictions))
    assert (total.scored, total.accuracy) == (len(labels), None)


def test_watch_and_the_report_give_its_scores_and_no_accuracy(tmp_path):
    statuses = played(0)[0]
    write_report(tmp_path / "page.html", "prices", {"price": statuses}, [])
    for shown in (drawn([statuses]), (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert f"{statuses[-1].total.r2:.3f}" in shown
        assert f"{statuses[-1].total.coverage:.1%}" in shown
        assert "Accuracy" not in shown and "majority" not in shown
    assert "price" in drawn([statuses[:1]])
    assert all(text in drawn([history(), statuses]) for text in ("majority class", "RMSE"))


def test_parquet_has_the_estimate_as_a_number():
    messages = [Prediction(1, "price", -2.5, 0.9, interval=[-3, 1]), Prediction(2, "kind", "7", 1.0)]
    write_part(file := io.BytesIO(), "parquet", "predictions", [prediction_row(0, each) for each in messages])
    assert pyarrow.parquet.read_table(file)["estimate"].to_pylist() == [-2.5, None]
