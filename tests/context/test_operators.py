"""What operators, `evaluate` and model files do with context."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from click.testing import CliRunner

from driftmill.config import Fields, OperatorConfig
from driftmill.context.fold import Context
from driftmill.context.settings import settle_context
from driftmill.entries import Records
from driftmill.models import load_model
from driftmill.operator import Operator
from driftmill_producers.commands.evaluate import evaluate
from driftmill_producers.traffic import Traffic
from tests import shared_data
from tests.context.flows import from_table

LEARNER = "elm"


def run(*arguments, learner=LEARNER):
    result = CliRunner().invoke(evaluate, [*map(str, arguments), "--learner", learner, "--json"])
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout), result.stderr


@pytest.fixture
def payments(tmp_path):
    """Fraud is an amount that is high for its card, and ordinary among all cards."""
    rng = np.random.default_rng(0)
    card, is_fraud = rng.integers(0, 20, 2000), rng.random(2000) < 0.15
    amount = 5 * 1.6**card * rng.lognormal(0, 0.1, 2000) * np.where(is_fraud, 8, 1)
    table = pa.table({"at": np.arange(2000) * 30, "card": card, "amount": amount, "label": is_fraud})
    pyarrow.csv.write_csv(table, tmp_path / "payments.csv")
    return tmp_path / "payments.csv"


def test_a_classifier_gains_from_context_and_its_file_says_what_it_needs(payments, tmp_path):
    flags = payments, "--time", "at", "--entity", "card"
    shuffled, warnings = run(*flags, "--shuffle", 0)
    assert "context is off" in warnings
    assert run(*flags, "--save-model", tmp_path / "model")[0]["accuracy"] > shuffled["accuracy"] + 0.05
    records = pyarrow.csv.read_csv(payments).to_pylist()
    with pytest.warns(UserWarning, match="keep_context=True"):
        load_model(tmp_path / "model").predict(records[:1])
    model = load_model(tmp_path / "model", keep_context=True)
    model.predict(records[:1500])
    said = [model.predict([record])[0] == str(record["label"]).lower() for record in records[1500:1700]]
    assert np.mean(said) > 0.93


def test_anomaly_gets_a_flow_logs_context_unasked_and_gives_it_as_the_reason(tmp_path):
    table, details = Traffic(5, seconds=2400, beacon_seconds=30).table(), tmp_path / "details.jsonl"
    pyarrow.csv.write_csv(table, tmp_path / "conn.csv")
    run(tmp_path / "conn.csv", "--details", details, learner="anomaly")
    said = list(map(json.loads, details.read_text().splitlines()))
    for attack, words in {"host-sweep": "new", "port-sweep": "new ports", "beacon": "jitter"}.items():
        rows = np.flatnonzero(table["label"].to_numpy() == attack)[-20:]
        assert all(words in said[row]["because"][0]["field"] for row in rows)


@pytest.mark.parametrize(("name", "least_auc"), [("overlay", 0.92), ("darpa_0630", 0.9)])
def test_real_attacks_rank_high(name, least_auc):
    result, _ = run(shared_data.flows(name), "--limit", 20_000, learner="anomaly")
    assert result["roc_auc"] >= least_auc
    assert result["average_precision"] >= 0.55


def test_a_lacking_time_or_entity_is_named(payments):
    assert "--time" in run(payments, "--entity", "card", "--limit", 300)[1]
    assert "--entity" in run(payments, "--time", "at", "--limit", 300)[1]


def test_who_sees_context():
    operators = [OperatorConfig(context=choice) for choice in (None, True, False)]
    assert [each.context for each in settle_context(Fields(), operators)[1]] == [None, True, False]
    assert [each.context for each in settle_context(Fields(time="t"), operators)[1]] == [True, True, False]
    assert settle_context(Fields(), operators[:1])[0] == Fields()


def test_an_operator_that_did_not_opt_in_sees_none_even_in_rows_that_another_asked_about():
    plain = from_table(Traffic(seconds=200).table())
    batch = Context().add_to(plain)
    without, beside, opted = (
        Operator(OperatorConfig(learner=LEARNER, context=choice, label_budget=0.1))
        for choice in (None, None, True)
    )
    assert beside.step(Records(0, batch)).confidences == without.step(Records(0, plain)).confidences
    opted.step(Records(0, batch))
    assert set(opted.model.fields) > set(beside.model.fields)
    output = opted.step(Records(1, batch.with_labels(None)))
    assert output.asked[0].batch.rows.number_names == plain.rows.number_names
    assert b"source" not in bytes(output.requests[0].record)


@pytest.mark.parametrize("seconds_a_chunk", [0, 600])
def test_labels_an_hour_follow_event_time_and_count_no_hour_twice(seconds_a_chunk):
    batch = from_table(Traffic(seconds=36_000, flows_a_second=0.1, hosts=12, sweep_flows=0).table())
    batch = batch[:5000].with_labels(None)
    operator = Operator(OperatorConfig(learner=LEARNER, labels_per_hour=12, label_policy="random"))
    asked = [
        len(operator.step(Records(chunk * seconds_a_chunk, batch[100 * chunk :][:100])).requests)
        for chunk in range(50)
    ]
    assert sum(asked) == pytest.approx(12 * np.ptp(batch.times) / 3600, rel=0.07)
    assert sum(asked[25:]) > 0.4 * sum(asked)
