"""The real game with the GPTNT mod: a client and a launcher."""
