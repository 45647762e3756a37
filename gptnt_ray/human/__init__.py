"""A seat for a person, in a browser."""

__all__: list[str] = []
