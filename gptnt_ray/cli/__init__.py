"""The command line: one file per command, and no logic."""

__all__: list[str] = []
