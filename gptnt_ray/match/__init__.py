"""One game between two seats: turn loops, clocks and step records."""

__all__: list[str] = []
