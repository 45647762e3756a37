"""A deterministic twin of the game, in virtual time."""
