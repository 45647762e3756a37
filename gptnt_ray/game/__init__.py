"""The contracts between a game, its players and the loop that joins them."""
