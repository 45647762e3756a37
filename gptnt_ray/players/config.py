from dataclasses import dataclass, field

from gptnt_ray.experiments.directives import Directives
from gptnt_ray.players.parts import LoadedParts


@dataclass(frozen=True)
class Manner:
    """How a player's seats play, beyond its model and its prompts."""

    directives: Directives = field(default_factory=Directives)
    fitted: LoadedParts = field(default_factory=LoadedParts)
    reads_words: bool = False
    """Whether it gets the text view in place of pictures."""
