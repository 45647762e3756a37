"""Shapes, text, marks and palette PNGs."""

__all__: list[str] = []
