"""The choice of label, and the order and number of rows."""

import numpy as np
import pytest

from driftmill.errors import UserError
from driftmill_producers.files import lines, shuffle
from tests.files.helpers import inspect, read, source, write


def table(header, *columns):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


COUNT, FRACTION, KIND, GRADE = range(12), np.arange(12) / 8, "xy" * 6, [1, 2, 3] * 4


@pytest.mark.parametrize(
    ("text", "asked", "label"),
    [
        (table("Target,a,b", KIND, COUNT, GRADE), None, "Target"),
        (table("a,b,kind", COUNT, FRACTION, KIND), None, "kind"),
        (table("a,b,grade", COUNT, FRACTION, GRADE), None, "grade"),
        (table("a,kind,b", COUNT, KIND, FRACTION), None, None),
        (table("a,kind,b", FRACTION, KIND, COUNT), None, None),
        (table("a,kind,class", COUNT, KIND, GRADE), " KIND", "kind"),
        (table("a,kind,class", COUNT, KIND, GRADE), "2", "kind"),
        (table("a,kind,class", COUNT, KIND, GRADE), "-2", "kind"),
        (table("2,kind,class", GRADE, KIND, GRADE), "2", "2"),
        (table("a,kind,label", COUNT, KIND, GRADE), "none", None),
    ],
    ids=lambda value: str(value).split("\n")[0],
)
def test_the_label_is_chosen(tmp_path, text, asked, label):
    path = write(tmp_path, text)
    rows, labels = read(path, asked)
    assert source(path, asked).label == label
    assert label not in rows[0]
    assert (labels[0] is None) == (label is None)


@pytest.mark.parametrize(
    ("text", "asked", "message"),
    [
        (table("a,class,Label", COUNT, KIND, GRADE), None, "'class' or 'Label'; say which with --label"),
        (table("x,0,1", KIND, COUNT, GRADE), None, "'column1' or 'column3'; say which with --label"),
        (table("a,class", COUNT, KIND), "clas", "no column 'clas'; there are a, class"),
        (table("a,class", COUNT, KIND), "0", "from 1 to 2"),
    ],
    ids=["two names", "first or last", "mistyped", "position"],
)
def test_a_doubtful_label_is_asked_about(tmp_path, text, asked, message):
    with pytest.raises(UserError, match=message):
        source(write(tmp_path, text), asked)


def test_labels_keep_their_text(tmp_path):
    labels = ["01", "1.0", "-", "none", "true", "?", "NA", ""]
    assert read(write(tmp_path, table("a,class", range(8), labels)))[1] == [*labels[:5], None, None, None]


def test_classes_that_differ_only_in_spelling_are_pointed_out(tmp_path):
    found = inspect(write(tmp_path, table("a,class", [1, "abc", 3], ["DoS", "dos", "ok"])))
    assert found["warnings"] == [
        "'DoS' and 'dos' are counted as different classes",
        "a holds 1 word(s) among its numbers, such as 'abc'",
    ]


def test_a_label_may_first_appear_late_in_json_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 1000)
    found = inspect(write(tmp_path, '{"a": 0.5}\n' * 1500 + '{"a": 1, "label": "x"}\n'))
    assert (found["label"], found["classes"]) == ("label", {"x": 1})


@pytest.mark.parametrize("limit", [None, 70, 1000])
def test_shuffling_is_numpy_s_permutation_and_the_limit_comes_after(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 300)
    monkeypatch.setattr(shuffle, "WINDOW_CELLS", 150)
    # Whole numbers, then fractions, then a word: the blocks' types differ.
    path = write(tmp_path, table("n,x,class", range(200), [1] * 100 + [0.1] * 99 + ["w"], "xy" * 100))
    rows, labels = read(path)
    order = np.random.default_rng(3).permutation(200)[:limit]
    assert read(path, shuffle=3, limit=limit) == (
        [rows[row] for row in order],
        [labels[row] for row in order],
    )


def test_a_file_can_be_read_again(tmp_path):
    opened = source(write(tmp_path, "a,class\n1,x\n2\n3,y\n"))
    assert list(opened.tables()) == list(opened.tables())
    assert opened.rejects.count == 1


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match="no file or data set"):
        source(tmp_path / "absent.csv")
    with pytest.raises(UserError, match="is a folder"):
        source(tmp_path)
