"""The web console and its API. All that it shows is read from Kafka, and all that it changes goes there."""
