"""Private. The bytes of every topic and file that driftmill writes."""
