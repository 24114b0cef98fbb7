import pytest

from driftmill.errors import UserError
from tests.stored.stories import PLUGIN


@pytest.fixture
def plugin(monkeypatch):
    """Installs the package `acme`, whose learners were written against the release."""
    monkeypatch.syspath_prepend(PLUGIN)


@pytest.fixture(autouse=True)
def ambiguous_names(request):
    if request.node.name.endswith(("[acme-near]", "[acme-far]", "[archive-acme]")):
        reason = "load_state does not yet say which plug-in's module is meant"
        request.applymarker(pytest.mark.xfail(raises=UserError, reason=reason))
