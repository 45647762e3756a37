"""Checking a player's contract, and packing it for someone else."""

__all__: list[str] = []
