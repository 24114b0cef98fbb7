"""Private. Watches, labels, exports and reports on a pipeline."""
