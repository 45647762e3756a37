"""Collecting, loading and hashing a user's code."""
