"""Private. Everything that touches Kafka, Faust, Prometheus or a clock."""
