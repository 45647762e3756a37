"""What the commands do."""

__all__: list[str] = []
