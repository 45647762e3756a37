"""Serving on loopback, closed to other sites' pages."""

__all__: list[str] = []
