"""Submission bundles: checking them, and making them from runs."""
