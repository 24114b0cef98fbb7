"""Private. Changes what an operator has learned: corrections, rule labels and merged classes."""
