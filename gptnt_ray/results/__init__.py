"""The run folder and its tables."""

__all__: list[str] = []
