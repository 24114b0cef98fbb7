"""Private. Clients, security, topics and transactions."""
