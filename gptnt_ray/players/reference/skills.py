"""What the scripted pair knows of each module type."""

from collections.abc import Callable
from typing import NamedTuple

from gptnt_ray.game.seat import SeatError
from gptnt_ray.players.reference.desk import Desk
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.modules import (
    button,
    capacitor,
    keypad,
    knob,
    maze,
    memory,
    morse,
    password,
    simon,
    venn,
    vent_gas,
    whos_on_first,
    wire_sequence,
    wires,
)


class Skill(NamedTuple):
    work: Callable[[Hands], Turns[None]]
    """The Defuser's turns, once zoomed in. It is begun again until the module is solved."""
    advise: Callable[[str, Desk], str | None]
    """The Expert's answer to a message, or None if that is about another module."""


SKILLS = {
    "BigButton": Skill(button.work, button.advise),
    "Keypad": Skill(keypad.work, keypad.advise),
    "Maze": Skill(maze.work, maze.advise),
    "Memory": Skill(memory.work, memory.advise),
    "Morse": Skill(morse.work, morse.advise),
    "Password": Skill(password.work, password.advise),
    "Simon": Skill(simon.work, simon.advise),
    "Venn": Skill(venn.work, venn.advise),
    "WhosOnFirst": Skill(whos_on_first.work, whos_on_first.advise),
    "WireSequence": Skill(wire_sequence.work, wire_sequence.advise),
    "Wires": Skill(wires.work, wires.advise),
    "NeedyCapacitor": Skill(capacitor.work, capacitor.advise),
    "NeedyKnob": Skill(knob.work, knob.advise),
    "NeedyVentGas": Skill(vent_gas.work, vent_gas.advise),
}


def skill_for(name: str) -> Skill:
    if name not in SKILLS:
        raise SeatError(f"reference has no skill for {name}. Give one to add_module_type.", "stop")
    return SKILLS[name]
