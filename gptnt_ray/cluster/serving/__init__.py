"""Model servers on the run's own GPUs."""
