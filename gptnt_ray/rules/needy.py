"""The needy modules' tables and timings.

The timings come from a fan re-implementation, and are UNVERIFIED on the game. Times are milliseconds of game
time, which strikes do not speed up. The tables stand outside `RuleSet`, whose digest is in every game's identity.
"""

from typing import Literal

from gptnt_ray.drawing.canvas import Direction
from gptnt_ray.rules.rule_set import RuleSet

ROUND_MS = {"NeedyVentGas": 40_000, "NeedyCapacitor": 45_000, "NeedyKnob": 40_000}
REST_MS = (10_000, 40_000)
WAKE_AFTER_SOLVE_MS = 250
WAKE_AFTER_STRIKE_MS = 750
WAKE_CHANCES = (0.85, 1.0)
"""At the first and the second solve or strike on the bomb."""

VentPrompt = Literal["Vent", "Detonate"]
VENT_ANSWERS: dict[VentPrompt, str] = {"Vent": "Y", "Detonate": "N"}
VENT_CHANCE = 0.9
VENT_KEY_MS = {"Y": 2000, "N": 1500}
VENT_WARNING_MS = 3300

CAPACITOR_GAIN = 5.1
"""Seconds won back for each second that the lever is down."""

Lamps = tuple[str, str]
"""The knob's upper and lower row, with 1 for a lit lamp."""
CLOCKWISE: tuple[Direction, ...] = ("up", "right", "down", "left")
_KNOB_LAMPS: dict[int, dict[Direction, list[Lamps]]] = {
    1: {
        "up": [("001011", "111101"), ("101010", "011011")],
        "down": [("011001", "111101"), ("101010", "010001")],
        "left": [("000010", "100111"), ("000010", "000110")],
        "right": [("101111", "111010"), ("101100", "111010")],
    },
    1764: {
        "up": [("110101", "001111"), ("101000", "011010")],
        "down": [("001100", "010001"), ("101001", "111011")],
        "left": [("111111", "010001"), ("110101", "100111")],
        "right": [("001010", "011010"), ("101001", "110011")],
    },
}


def knob_positions(rules: RuleSet) -> dict[Lamps, Direction]:
    """Return where the knob must point, with its label as up. A rule set with no such table gets the standard one."""
    table = _KNOB_LAMPS.get(rules.rule_seed or 1, _KNOB_LAMPS[1])
    return {lamps: position for position, patterns in table.items() for lamps in patterns}
