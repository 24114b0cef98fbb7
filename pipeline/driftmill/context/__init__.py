"""What the earlier rows of the same host, card or machine say about a row."""
