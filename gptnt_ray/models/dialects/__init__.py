"""The ways of putting a request on the wire."""
