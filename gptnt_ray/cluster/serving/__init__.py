"""Model servers on the run's own GPUs."""

__all__: list[str] = []
