"""The built-in manual, written from a rule set."""

__all__: list[str] = []
