"""The built-in manual, written from a rule set."""
