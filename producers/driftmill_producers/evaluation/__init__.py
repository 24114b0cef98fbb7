"""Test-then-train runs of operators over a source, with no broker."""
