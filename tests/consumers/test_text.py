import pytest

from driftmill.text import printable, spreadsheet_cell


@pytest.mark.parametrize("text", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\tx", "\rx", "  =A1", "\uff1dA1"])
def test_a_formula_is_marked_as_text(text):
    assert spreadsheet_cell(text) == "'" + text


@pytest.mark.parametrize("value", ["-1", "+1", "-0.5e-3", "-", "a=b", "", "WWW", -1, -0.5, True, None])
def test_an_ordinary_cell_is_unchanged(value):
    assert spreadsheet_cell(value) is value


def test_control_characters_are_spelled_out():
    assert printable("a\x1b[2J\n\u202eé 漢") == "a\\x1b[2J\\n\\u202eé 漢"
