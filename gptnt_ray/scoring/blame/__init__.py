"""The scorer that takes each strike and loss apart. A judge extracts what was said, and the rules decide."""

from gptnt_ray.scoring.blame.causes import CAUSES
from gptnt_ray.scoring.blame.scores import blame

__all__ = ["CAUSES", "blame"]
