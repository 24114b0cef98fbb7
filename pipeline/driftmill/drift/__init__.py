"""Private. Notices when the stream changes."""
