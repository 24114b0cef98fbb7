"""Limits on input, each set well above real use."""

RECORD_BYTES = 512 * 1024
NESTING = 16
COLUMNS = 4096
NAME_LENGTH = 256
"""Characters in a field name, an id or a label."""
TEXT_LENGTH = 4096
"""Characters of a value that are learned from."""
CLASSES = 1000
BLOCK_BYTES = 8 * 1024 * 1024
"""An Arrow message as it arrives."""
BLOCK_UNPACKED_BYTES = 64 * 1024 * 1024
BLOCK_PARTS = 1024
"""Record batches and dictionaries in an Arrow message."""
BLOCK_ROWS = 65_536
BLOCK_CELLS = 2 * 1024 * 1024
"""Rows times columns of an Arrow message."""
