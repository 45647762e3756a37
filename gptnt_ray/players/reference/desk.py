"""What the scripted Expert has: the rules, and notes on what the Defuser has said."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import MemoryPress


class EdgesUnknownError(Exception):
    """A rule needs the bomb's edges, and the Defuser has not described them."""


@dataclass
class Desk:
    rules: RuleSet
    known_edgework: Edgework | None = None
    memory_presses: list[MemoryPress] = field(default_factory=list)
    sequence_colours: dict[int, str] = field(default_factory=dict)

    @property
    def edgework(self) -> Edgework:
        if self.known_edgework is None:
            raise EdgesUnknownError
        return self.known_edgework


def instruction(verb: str, parts: Iterable[str]) -> str:
    runs = [(part, len(list(repeats))) for part, repeats in groupby(parts)]
    return f"{verb} " + ", then ".join(f"the {part}" + (f" {n} times" if n > 1 else "") for part, n in runs) + "."
