"""Format 1 stored a class under its package and its Python name."""

import re

_PACKAGE = "driftmill."
_RENAMED = {
    "Assessment": "inference",
    "BalancedMemory": "balanced-buffer",
    "Desk": "label-requester",
    "ErrorWatch": "error-drift-detector",
    "Herald": "cluster-notifier",
    "InputWatch": "input-drift-detector",
    "Judge": "drift-type-test",
    "Lesson": "labelled-batch",
    "Memory": "replay-buffer",
    "Purse": "token-bucket",
    "Recovery": "adaptation",
    "Shelf": "row-store",
    "ShelfSegment": "row-segment",
    "Trial": "shadow-test",
    "Upkeep": "refit-policy",
}


def declared_name(stored: str) -> str:
    if not stored.startswith(_PACKAGE):
        return stored
    name = stored.removeprefix(_PACKAGE)
    return _RENAMED.get(name) or re.sub("(?<=[a-z])(?=[A-Z])", "-", name).lower()
