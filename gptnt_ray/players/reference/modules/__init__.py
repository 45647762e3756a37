"""For each module type, how the Defuser works on it and how the Expert advises."""
