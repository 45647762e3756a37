"""Train on the game: an environment with a run's own requests, and stored games as chat messages."""
