"""A kernel rounds alike whether it has just been compiled or comes from Numba's cache.

Numba optimises a called kernel once alone and once more within its caller. The process that compiled them
runs the first copy, and later ones the second. Under fastmath the two may add in different orders, and a
replayed log then gives another model.
"""

import ast
import importlib
import inspect
import pkgutil
import sys
from collections import defaultdict

from numba.core.dispatcher import Dispatcher

import driftmill


def kernels():
    for found in pkgutil.walk_packages(driftmill.__path__, "driftmill."):
        if found.name != "driftmill.__main__":
            module = importlib.import_module(found.name)
            for each in vars(module).values():
                if isinstance(each, Dispatcher) and each.__module__ == found.name:
                    yield module, each


def kernel_calls():
    for module, caller in kernels():
        for name in caller.py_func.__code__.co_names:
            if isinstance(called := vars(module).get(name), Dispatcher):
                yield caller, called


def imported_from_the_project(source):
    return {
        alias.asname or alias.name
        for node in ast.parse(source).body
        if isinstance(node, ast.ImportFrom) and node.module.startswith("driftmill")
        for alias in node.names
    }


def test_a_module_whose_kernels_use_another_file_drops_stale_ones():
    used = defaultdict(set)
    for module, kernel in kernels():
        used[module].update(kernel.py_func.__code__.co_names)
    for module, names in used.items():
        if names & imported_from_the_project(source := inspect.getsource(module)):
            assert source.endswith("drop_stale_kernels(__name__)\n"), module.__name__


def test_a_kernel_that_another_calls_is_inlined_or_has_no_fastmath():
    calls = list(kernel_calls())
    assert calls
    assert not [
        f"{caller.__module__}: {caller.__name__} calls {called.__name__}"
        for caller, called in calls
        # A kernel that does not set fastmath takes it from its caller.
        if called.targetoptions.get("fastmath", caller.targetoptions.get("fastmath"))
        and called.targetoptions.get("inline") != "always"
    ]


def test_a_change_to_a_called_kernel_reaches_its_cached_caller(tmp_path, monkeypatch):
    head = "from numba import njit\n"
    (tmp_path / "calling.py").write_text(
        f"{head}from called import inner\nfrom driftmill.cache import drop_stale_kernels\n"
        "@njit(cache=True)\ndef outer(): return inner()\ndrop_stale_kernels(__name__)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for value, hits in (1, 0), (1, 1), (22, 0):
        (tmp_path / "called.py").write_text(f"{head}@njit(cache=True)\ndef inner(): return {value}\n")
        importlib.invalidate_caches()
        outer = importlib.import_module("calling").outer
        assert (outer(), outer.stats.cache_hits.total()) == (value, hits)
        del sys.modules["calling"], sys.modules["called"]
