"""Child processes, the loopback server, and files that are written whole."""
