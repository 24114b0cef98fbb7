"""Private. Pairs late labels with their rows."""
