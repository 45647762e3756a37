"""Reading GPTNT's own class names, wiring and 1.x formats."""
