"""Data frames, records and sample weights, for every estimator and for a loaded model."""

import warnings
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

from driftmill import learners
from driftmill.models import load_model
from driftmill_producers.commands.evaluate import evaluate

SUPERVISED = ["Auto", "RandPG", "Hypernetwork", "AutoRegressor", "ELMRegressor"]
ESTIMATORS = [*SUPERVISED, "FeatureSamples", "Anomaly", "DVFA", "FuzzyART"]


def orders(count=600):
    rng = np.random.default_rng(0)
    words = np.array(["please refund", "thank you for", "where is", "how much is"])[
        rng.integers(4, size=count)
    ]
    frame = pd.DataFrame(
        {
            "amount": np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count)),
            "shop": pd.Categorical(rng.integers(5, size=count)),
            "country": pd.array(rng.choice(["de", "fr", None], count), "string"),
            "is_member": pd.array(rng.choice([True, False, None], count), "boolean"),
            "memo": [f"{start} the order number {n} of today" for n, start in enumerate(words)],
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(60 * 24, size=count), "h"),
        }
    )
    frame.loc[3, "at"] = pd.NaT
    return frame


def in_polars(frame):
    return pl.from_pandas(frame.astype({"shop": str})).cast({"shop": pl.Categorical})


@pytest.mark.parametrize("name", ESTIMATORS)
def test_pandas_polars_and_records_give_the_same_answers(name):
    frame, make = orders(300), getattr(learners, name)
    y = (frame["shop"] == 2).astype(int)
    fitted = make().fit(frame, y)
    said = fitted.predict(frame)
    assert fitted.feature_names_in_.tolist() == frame.columns.tolist()
    assert np.array_equal(make().fit(in_polars(frame), pl.Series(y)).predict(in_polars(frame)), said)
    assert fitted.predict(frame.to_dict("records")) == pytest.approx(said)
    assert fitted.predict(frame.to_dict("records")[3]) == pytest.approx(said[3:4])


@pytest.mark.parametrize(
    "label",
    [
        lambda frame: frame["shop"].isin([1, 3]),
        lambda frame: frame["country"].isna(),
        lambda frame: frame["is_member"].fillna(False),
        lambda frame: frame["memo"].str.contains("refund"),
        lambda frame: frame["at"].dt.weekday >= 5,
    ],
)
def test_each_kind_of_column_is_learned_from(label):
    frame = orders()
    y = label(frame).astype(bool)
    fitted = learners.Auto().fit(frame[:450], y[:450])
    assert fitted.score(frame[450:], y[450:]) > 0.95
    assert fitted.classes_.tolist() == [False, True]


def test_a_column_of_mixed_objects_and_columns_without_names():
    frame = pd.DataFrame([["a", 1], [2.5, 0], [pd.NA, 0], ["a", 1]] * 20)
    assert learners.ELM().fit(frame[[0]], frame[1]).score(frame[[0]], frame[1]) == 1


def test_bins_are_categories():
    frame = pd.DataFrame({"bin": pd.cut([1, 5, np.nan, 9] * 20, 3)})
    assert learners.ELM().fit(frame, list("abcd") * 20).predict(frame[:4]).tolist() == list("abcd")


def test_one_record_at_a_time():
    learner = learners.ELMRegressor()
    for step in range(60):
        learner.partial_fit({"kind": "ab"[step % 2], "seen": {"at": 1}}, 10.0 * (step % 2))
    assert learner.predict([{"kind": "a"}, {"kind": "b"}]) == pytest.approx([0, 10], abs=1)
    assert learner.predict(pd.DataFrame({"other": [1], "kind": ["b"]})) == pytest.approx([10], abs=1)
    with pytest.warns(UserWarning, match="1 of the records have none of the model's fields, such as 'kind'"):
        learner.predict([{"kind": "a"}, {"Kind": "b"}])


def test_a_missing_label_is_refused():
    with pytest.raises(ValueError, match="missing value, in 1 row"):
        learners.ELM().fit(orders(4), pd.Series(["a", pd.NA, "b", "a"]))


@pytest.mark.parametrize("name", SUPERVISED)
@pytest.mark.parametrize("weights", [(1, 9), (1e-4, 9e-4)])
def test_weights_decide_between_rows_that_disagree(name, weights):
    x = np.tile(np.random.default_rng(0).normal(size=(100, 3)), (2, 1))
    y = np.repeat([0, 1], 100)
    for order, wanted in ((1, 0.9), (-1, 0.1)):
        fitted = getattr(learners, name)().fit(x, y, sample_weight=np.repeat(weights[::order], 100))
        assert fitted.predict(x).mean() == pytest.approx(wanted, abs=0.15)


@pytest.mark.parametrize("name", ["Auto", "RandPG"])
def test_a_heavy_class_is_found_more_often_in_new_rows(name):
    rng, make = np.random.default_rng(0), getattr(learners, name)
    x = rng.normal(size=(3000, 4))
    y = x[:, 0] + rng.normal(size=len(x)) > 1.8
    plain, heavy = (make().fit(x[:1500], y[:1500], weights) for weights in (None, 1 + 9 * y[:1500]))
    rare = x[1500:][y[1500:]]
    assert heavy.predict(rare).mean() > plain.predict(rare).mean() + 0.3


def test_weights_of_later_chunks_compare_with_those_of_the_first():
    x, learner = np.random.default_rng(0).normal(size=(400, 2)), learners.ELMRegressor()
    for label, weight in ((0, 0.1), (100, 0.0), (1, 0.3)):
        learner.partial_fit(x, np.full(400, label), sample_weight=np.full(400, weight))
    assert learner.predict(x).mean() == pytest.approx(0.75, abs=0.03)
    with pytest.raises(ValueError, match="not negative"):
        learner.partial_fit(x, x[:, 0], sample_weight=-1)


def test_a_loaded_model_reads_frames_as_it_read_its_file(tmp_path):
    frame = orders().astype({"shop": str}).replace({"shop": {str(n): f"shop {n}" for n in range(5)}})
    labels = np.where(frame["is_member"].fillna(False) | (frame["shop"] == "shop 1"), "yes", "no")
    frame.assign(label=labels).to_csv(path := tmp_path / "orders.csv", index=False)
    CliRunner().invoke(evaluate, [str(path), "--save-model", str(tmp_path / "model")], catch_exceptions=False)
    model, records = load_model(tmp_path / "model"), frame.to_dict("records")
    with warnings.catch_warnings(action="error"):
        assert model.predict(frame) == labels.tolist()
        assert (
            model.predict_proba(frame)
            == model.predict_proba(in_polars(frame))
            == model.predict_proba(records)
        )
        assert model.predict(records[3]) == [labels[3]]
        assert model.predict({"at": datetime(2024, 1, 1), "shop": "shop 1", "is_member": True}) == ["yes"]
        assert model.predict(frame[:0]) == []
    assert model.classes_ == list(model.predict_proba(records[0])[0])
    for unknown in ({}, {"Amount": 1}):
        with pytest.warns(UserWarning, match="none of the model's fields"):
            model.predict(unknown)
