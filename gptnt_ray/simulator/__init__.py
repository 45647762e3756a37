"""A deterministic simulation of the game, in virtual time."""
