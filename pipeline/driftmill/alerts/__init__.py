"""Turns flagged rows into alerts: `flagging` runs beside each partition, and `incidents` once for all."""
