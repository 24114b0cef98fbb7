"""A keyboard prompt that answers label requests."""
