from enum import StrEnum


class BombOutcome(StrEnum):
    """How GPTNT reads a bomb's last state. The first that applies is taken."""

    solved = "solved"
    timeout = "timeout"
    strikeout = "strikeout"
    detonated = "detonated"
    incomplete = "incomplete"
