"""A player as one file, and the means to try it with no key."""
