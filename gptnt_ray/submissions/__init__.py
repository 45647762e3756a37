"""Submission bundles: checking them, and making them from runs."""

__all__: list[str] = []
