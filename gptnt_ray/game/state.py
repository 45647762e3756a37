"""The true state of a bomb, in the shape of the GPTNT mod's `/state`. It is never shown to a player."""

from enum import StrEnum
from typing import Any, Literal

BombState = dict[str, Any]
Outcome = Literal["solved", "timeout", "strikeout"]


def seconds_remaining(state: BombState) -> float:
    """Return the seconds on the timer, never below zero."""
    return max(0.0, float(state["timerModule"]["secondsRemaining"]))


def module_in_focus(state: BombState) -> dict[str, Any] | None:
    """Return the module that is zoomed into, if any. Only the simulator reports this of a needy module."""
    modules = (*state.get("modules", ()), *(state.get("needyStatuses") or ()))
    return next((module for module in modules if module.get("inFocus")), None)


def timer_rate(strikes: int) -> float:
    """Return the seconds that the timer loses in each second of game time."""
    return 1 + min(strikes, 4) / 4


def outcome_of(state: BombState) -> Outcome | None:
    """Return how the game ended, or None while it goes on."""
    if state["isSolved"]:
        return "solved"
    if not state["isDetonated"]:
        return None
    return "timeout" if seconds_remaining(state) == 0 else "strikeout"


class BombOutcome(StrEnum):
    """The outcomes that GPTNT reads from a bomb's last state. The first that applies is taken."""

    solved = "solved"
    timeout = "timeout"
    strikeout = "strikeout"
    detonated = "detonated"
    incomplete = "incomplete"
