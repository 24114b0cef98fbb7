"""Private. One file a task: how a label is read, what a prediction holds, and how it is scored."""
