"""A run folder in object storage. Commands work on a local copy, which is fetched first and sent as it changes."""
