"""The experiments of the four papers, rerun. Each module writes into its page under docs/papers/."""
