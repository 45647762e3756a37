"""The user's files: finding, reading and writing them, and saying what is wrong with them."""

__all__: list[str] = []
