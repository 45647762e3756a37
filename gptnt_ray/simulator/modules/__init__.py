"""The module types, one file each."""

__all__: list[str] = []
