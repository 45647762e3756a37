"""Ask what the manual says for a described module. Every answer comes from the rules that judge a press."""

from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.scoring.manual.advice import Advice, Move
from gptnt_ray.scoring.manual.description import Description
from gptnt_ray.scoring.manual.edges import Edges
from gptnt_ray.scoring.manual.modules import (
    BigButton,
    Cell,
    Keypad,
    Maze,
    Memory,
    MemoryPress,
    Morse,
    Password,
    SequenceWire,
    Simon,
    Venn,
    VennWire,
    WhosOnFirst,
    Wires,
    WireSequence,
)
from gptnt_ray.scoring.manual.truth import true_description

__all__ = [
    "Advice",
    "BigButton",
    "Cell",
    "Description",
    "Edges",
    "Keypad",
    "Maze",
    "Memory",
    "MemoryPress",
    "Morse",
    "Move",
    "Password",
    "SequenceWire",
    "Simon",
    "Venn",
    "VennWire",
    "WhosOnFirst",
    "WireSequence",
    "Wires",
    "manual_says",
    "true_description",
]


def manual_says(description: Description, rules: RuleSet) -> Advice:
    """Give the moves that the rules call for, if they are the same on every bomb that fits the description."""
    return description.advice(rules)
