"""A deterministic twin of the game, in virtual time."""

__all__: list[str] = []
