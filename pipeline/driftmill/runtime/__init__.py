"""Private. The worker: intake, the Faust agents and the partitions that they host.

Four modules that the first release kept here still import under their old paths.
"""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "driftmill.runtime.connection": "driftmill.kafka.connection",
    "driftmill.runtime.local_broker": "driftmill.devbroker.broker",
    "driftmill.runtime.security": "driftmill.kafka.security",
    "driftmill.runtime.topics": "driftmill.kafka.topics",
}


class _MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])


sys.meta_path.append(_MovedModules())
