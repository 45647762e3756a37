"""Static evaluations: single questions about the bomb and the manual, with no game."""
