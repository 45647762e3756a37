"""The contracts between a game, its players and the loop that joins them."""

__all__: list[str] = []
