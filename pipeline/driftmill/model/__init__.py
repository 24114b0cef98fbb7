"""Private. A learner with its encoder and replay buffer."""
