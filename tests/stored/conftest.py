import pytest

from tests.stored.stories import PLUGIN


@pytest.fixture
def plugin(monkeypatch):
    """Installs the package `acme`, whose learners were written against the release."""
    monkeypatch.syspath_prepend(PLUGIN)
