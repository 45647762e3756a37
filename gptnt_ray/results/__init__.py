"""The run folder, its tables and their statistics."""

__all__: list[str] = []
