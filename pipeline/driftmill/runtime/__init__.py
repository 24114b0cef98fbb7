"""Private. The worker: intake, the Faust agents and the partitions that they host."""
