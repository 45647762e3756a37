"""The only importer of Ray: the launcher, the actors and the scheduler."""

__all__: list[str] = []
