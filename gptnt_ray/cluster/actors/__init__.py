"""The Ray actors that hold games, players and people."""
