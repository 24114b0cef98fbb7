"""Private. Reads files and data sets, and replays or evaluates them."""
