"""Private. Learns text, many-valued categories and sparse flags, and sums them up in a few columns."""
