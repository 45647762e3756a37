"""Scorers: Python functions and model judges that put numbers on stored games."""

from gptnt_ray.results.scores import Score
from gptnt_ray.scoring.game import ScoredGame

__all__ = ["Score", "ScoredGame"]
