"""Commands that join the command line by entry point."""
