"""The real game with the GPTNT mod: a client and a launcher."""

__all__: list[str] = []
