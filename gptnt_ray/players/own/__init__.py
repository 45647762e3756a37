"""A user's own parts and hooks: their contracts, their identity, and how they reach an actor."""

__all__: list[str] = []
