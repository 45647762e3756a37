"""One self-contained HTML page of findings."""

__all__: list[str] = []
