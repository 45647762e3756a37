"""The true state of a bomb, in the shape of the GPTNT mod's `/state`. It is never shown to a player."""

from enum import StrEnum
from typing import Any, Literal

BombState = dict[str, Any]
Outcome = Literal["solved", "timeout", "strikeout"]


def seconds_remaining(state: BombState) -> float:
    return max(0.0, float(state["timerModule"]["secondsRemaining"]))


def module_in_focus(state: BombState) -> dict[str, Any] | None:
    """Only the simulator says so of a needy module."""
    modules = (*state.get("modules", ()), *(state.get("needyStatuses") or ()))
    return next((module for module in modules if module.get("inFocus")), None)


def timer_rate(strikes: int) -> float:
    """Seconds off the timer for each second of game time."""
    return 1 + min(strikes, 4) / 4


def outcome_of(state: BombState) -> Outcome | None:
    """How the game ended, or None while it goes on."""
    if state["isSolved"]:
        return "solved"
    if not state["isDetonated"]:
        return None
    return "timeout" if seconds_remaining(state) == 0 else "strikeout"


class BombOutcome(StrEnum):
    """How GPTNT reads a bomb's last state. The first that applies is taken."""

    solved = "solved"
    timeout = "timeout"
    strikeout = "strikeout"
    detonated = "detonated"
    incomplete = "incomplete"
