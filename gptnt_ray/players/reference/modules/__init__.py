"""One file for each module: how the Defuser describes it and reads instructions, and the Expert's notes on it."""
