"""The actors of a run. Each is started when a game first needs it, so a node that joins is soon used."""
