"""Private. A local Kafka for trials and tests."""
