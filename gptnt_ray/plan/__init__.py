"""From a manifest to games, each with its identity."""
