"""Private. Turns messages and tables into batches of rows."""
