from importlib import import_module

import pytest

from driftmill._moved import _MOVED


@pytest.mark.parametrize("old", _MOVED)
def test_an_old_path_gives_the_very_module_that_moved(old):
    assert import_module(old) is import_module(_MOVED[old])
