"""The user's files: finding, reading and checking them, and keeping their secrets."""
