"""Shapes, text, marks and palette PNGs."""
