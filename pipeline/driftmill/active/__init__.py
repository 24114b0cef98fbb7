"""Private. Active learning: which labels to ask for, and how many."""
