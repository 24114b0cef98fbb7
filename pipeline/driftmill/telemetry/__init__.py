"""Private. Metrics and health routes."""
