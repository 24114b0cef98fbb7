"""A kernel rounds alike whether it has just been compiled or comes from Numba's cache.

Numba optimises a called kernel once alone and once more within its caller. The process that compiled them
runs the first copy, and later ones the second. Under fastmath the two may add in different orders, and a
replayed log then gives another model.
"""

import importlib
import pkgutil

from numba.core.dispatcher import Dispatcher

import driftmill


def kernel_calls():
    for found in pkgutil.walk_packages(driftmill.__path__, "driftmill."):
        if found.name == "driftmill.__main__":
            continue
        names = vars(importlib.import_module(found.name))
        for caller in names.values():
            if isinstance(caller, Dispatcher) and caller.__module__ == found.name:
                for name in caller.py_func.__code__.co_names:
                    if isinstance(names.get(name), Dispatcher):
                        yield caller, names[name]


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
