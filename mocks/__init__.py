"""Mock servers and projects, for the tests and the scripts."""
