"""One game between its seats: the environment, its clocks and its journal."""
