"""A seat for a person, in a browser."""
