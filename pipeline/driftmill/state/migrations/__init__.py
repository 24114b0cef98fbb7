"""Brings stored parts up to date. A migration imports no stored class, so it holds however they change."""

import importlib
import pkgutil

# Importing a module registers its migrations.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
