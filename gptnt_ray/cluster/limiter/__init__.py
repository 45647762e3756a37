"""Each endpoint's limits, shared out by the driver and kept by the player actors."""

__all__: list[str] = []
