"""Stored games in a browser, and as animations."""
