"""What `inspect` and `evaluate` say of files that would give a false score."""

import numpy as np
import pytest

from driftmill.config import Fields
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
