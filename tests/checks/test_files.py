"""What `inspect` and `evaluate` say of files that would give a false score."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from driftmill.config import Fields
from driftmill.learners import RandPG
from driftmill_producers.commands.evaluate import evaluate
from tests import shared_data
from tests.files.helpers import inspect, write

RANDOM = np.random.default_rng(0)
ROWS = 400
A, B = RANDOM.normal(size=(2, ROWS)).round(3)
P, Q = (RANDOM.random((2, ROWS)) < 0.3) * 1


def table(folder, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return write(folder, "".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("columns", "rival"),
    [
        ({"a": A, "worn": P, "hot": Q}, "worn"),
        ({"a": A, "grade": np.where(P, "good", "poor"), "site": np.where(Q, "east", "west")}, "grade"),
        ({"outcome": np.where(P, "won", "lost"), "a": A, "retries": Q}, "outcome"),
    ],
)
def test_a_guessed_label_s_rivals_are_named_until_one_is_chosen(tmp_path, columns, rival):
    path = table(tmp_path, **columns)
    [warning] = inspect(path)["warnings"]
    assert f"{rival} could be it too; say which with --label" in warning
    assert not inspect(path, rival)["warnings"]


def test_a_last_column_with_no_rival_is_taken_quietly(tmp_path):
    assert not inspect(table(tmp_path, flag=P, a=A, kind=Q))["warnings"]


def test_codes_declared_as_categories_are_not_numbers_with_text_on_them(tmp_path):
    path = table(tmp_path, port=RANDOM.integers(1000, 1300, ROWS), label=P)
    assert not any(
        "text on them" in said for said in inspect(path, fields=Fields(categories=("port",)))["warnings"]
    )


@pytest.mark.parametrize("units", ["-,-,-", "m/s,-,-", "-,kg,", "[m],[-],[-]"])
def test_a_line_of_units_is_no_row(tmp_path, units):
    path = table(tmp_path, a=A, b=B, outcome=P)
    found = inspect(write(tmp_path, path.read_text().replace("\n", f"\n{units}\n", 1)))
    assert (found["rows"], found["rejected"], set(found["classes"])) == (ROWS, 1, {"0", "1"})


@pytest.mark.parametrize("name", ["elec2", "nsl_kdd_test", "optdigits", "semeion", "shuttle", "spambase"])
def test_public_tables_draw_no_warning_but_that_they_are_sorted(name):
    warnings = inspect(shared_data.table(name), limit=10_000)["warnings"]
    assert ["sorted by class" in warning for warning in warnings] == [True] * (
        name in ("semeion", "spambase")
    )


def test_inspect_takes_a_numeric_target_for_a_quantity_and_checks_it(tmp_path):
    a, b = RANDOM.normal(size=(2, 1500))
    found = inspect(table(tmp_path, a=a, b=b, target=a + b))
    [warning] = found["warnings"]
    assert warning.startswith("a and b together give") and not found["classes"]


def evaluated(path, *flags):
    said = CliRunner().invoke(
        evaluate, [str(path), "--learner", "randpg", "--json", *flags], catch_exceptions=False
    )
    result = json.loads(said.stdout)
    assert said.stderr == "".join(f"driftmill: {warning}\n" for warning in result["warnings"])
    return result


def test_evaluate_names_a_leak_until_it_is_ignored_or_trusted(tmp_path):
    path = table(tmp_path, a=A, Label=P, Attack=np.where(P, np.where(Q, "DoS", "Scan"), "Benign"))
    [warning] = evaluated(path)["warnings"]
    assert warning.endswith("pass --ignore Attack")
    assert not evaluated(path, "--ignore", "Attack")["warnings"]
    assert "pass --trust Attack" in warning
    assert not evaluated(path, "--trust", "Attack")["warnings"]


def test_shuffling_settles_sorted_classes_and_does_not_hide_a_counter(tmp_path):
    path = table(tmp_path, a=A, uptime=np.cumsum(np.exp(B)), label=np.sort(P))
    sorted_classes, counter = evaluated(path)["warnings"]
    assert sorted_classes.endswith("pass --shuffle 0") and counter.endswith("pass --ignore uptime")
    assert evaluated(path, "--shuffle", "0")["warnings"] == [counter]


def test_rows_before_any_model_are_counted_and_the_rest_scored_apart(tmp_path):
    result = evaluated(table(tmp_path, a=A + 2 * P, label=P), "--label-delay", "200")
    assert (result["scored"], result["rows_before_model"]) == (300, 200)
    [warning] = result["warnings"]
    assert "200 row(s)" in warning and f"{3 * result['accuracy']:.2%}" in warning


@pytest.mark.parametrize(("first", "then"), [(int, bool), (bool, int), (float, bool)])
def test_true_and_1_are_one_class_in_python(first, then):
    x = np.column_stack([A + 4 * P, B])
    model = RandPG().partial_fit(x[:200], P[:200].astype(first)).partial_fit(x[200:], P[200:].astype(then))
    assert model.classes_.tolist() == [0, 1] and model.predict_proba(x).shape == (ROWS, 2)
    assert model.score(x, P) > 0.9
