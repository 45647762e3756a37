"""The run folder and its tables."""
