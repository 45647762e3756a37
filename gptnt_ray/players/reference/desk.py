"""What the scripted Expert knows, and the wording that the two players share."""

import re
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
    """The Expert's rules, and its notes on what the Defuser has said."""

    rules: RuleSet
    known_edgework: Edgework | None = None
    memory_presses: list[MemoryPress] = field(default_factory=list)
    sequence_colours: dict[int, str] = field(default_factory=dict)

    @property
    def edgework(self) -> Edgework:
        """The bomb's edges. If they are not yet known, reading this makes the Expert ask for them."""
        if self.known_edgework is None:
            raise EdgesUnknownError
        return self.known_edgework


def instruction(verb: str, parts: Iterable[str]) -> str:
    """Word an order to click these parts in turn, as `Hands.follow` reads it."""
    runs = [(part, len(list(repeats))) for part, repeats in groupby(parts)]
    return f"{verb} " + ", then ".join(f"the {part}" + (f" {n} times" if n > 1 else "") for part, n in runs) + "."


_EDGES_REPORT = re.compile(
    r"The serial number is (\w{6})\. Batteries: (\d+)\. Lit indicators: (.*?)\. Port plates: (.*?)\.", re.ASCII
)
_EMPTY_PLATE = "an empty one"


def describe_edges(edgework: Edgework) -> str:
    """Put the bomb's edges into words."""
    plates = "; ".join(f"one with {' and '.join(ports)}" if ports else _EMPTY_PLATE for ports in edgework.port_plates)
    others = f"Lit indicators: {', '.join(edgework.lit_indicators) or 'none'}. Port plates: {plates or 'none'}."
    return f"The serial number is {edgework.serial}. Batteries: {edgework.batteries}. {others}"


def read_edges(message: str) -> Edgework | None:
    """Read the words of `describe_edges` back, or return None if the message has none."""
    if not (report := _EDGES_REPORT.search(message)):
        return None
    serial, batteries, lit, plates = report.groups()
    labels = tuple(label for label in lit.split(", ") if label != "none")
    described = (plate.removeprefix("one with ") for plate in plates.split("; ") if plate != "none")
    ports = tuple(() if plate == _EMPTY_PLATE else tuple(plate.split(" and ")) for plate in described)
    return Edgework(serial, int(batteries), labels, ports)
