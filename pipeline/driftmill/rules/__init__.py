"""Rules that label records: what one is, and which rows it matches."""
