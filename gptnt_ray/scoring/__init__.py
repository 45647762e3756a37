"""Scorers: Python functions and model judges that put numbers on stored games."""
