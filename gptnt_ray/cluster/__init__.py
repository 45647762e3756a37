"""The only importer of Ray: the launcher, the actors and the scheduler."""
