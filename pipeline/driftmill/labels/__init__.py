"""Private. Chooses which labels to ask for, and joins the answers to their rows."""
