"""Limits on input, each set well above real use."""

RECORD_BYTES = 512 * 1024
NESTING = 16
COLUMNS = 4096
NAME_LENGTH = 256
"""Characters in a field name, an id or a label."""
CLASSES = 1000
