"""Private. One file a task: how a label is read, what a prediction holds, and how it is scored."""

import importlib
import pkgutil

# Importing a module declares its task, by which a learner and a stored state find it.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
