"""Which operator decides, and whether another is surely better."""
