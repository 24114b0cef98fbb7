"""Private. Turns raw rows into the matrices that learners read."""
