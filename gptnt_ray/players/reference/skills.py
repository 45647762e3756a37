"""What the scripted pair knows of each module type."""

from collections.abc import Callable
from typing import NamedTuple

from gptnt_ray.game.seat import SeatError
from gptnt_ray.players.reference.desk import Desk, Notes
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.modules import (
    button,
    keypad,
    maze,
    memory,
    morse,
    needy,
    password,
    simon,
    venn,
    whos_on_first,
    wire_sequence,
    wires,
)


class Skill(NamedTuple):
    """How the reference player solves one module type, in both roles."""

    work: Callable[[Hands], Turns[None]]
    """The Defuser's turns, once zoomed in. It is begun again until the module is solved."""
    advise: Callable[[str, Desk], str | None]
    """The Expert's answer to a message, or None if that is about another module."""


class BuiltInSkill(NamedTuple):
    """A skill whose Expert keeps notes from one message to the next."""

    work: Callable[[Hands], Turns[None]]
    notes: type[Notes]


# Of two modules whose cues fit a message, the earlier is taken.
SKILLS: dict[str, Skill | BuiltInSkill] = {
    "NeedyVentGas": BuiltInSkill(needy.work_vent_gas, needy.VentGasNotes),
    "NeedyCapacitor": BuiltInSkill(needy.work_capacitor, needy.CapacitorNotes),
    "NeedyKnob": BuiltInSkill(needy.work_knob, needy.KnobNotes),
    "WireSequence": BuiltInSkill(wire_sequence.work, wire_sequence.WireSequenceNotes),
    "Venn": BuiltInSkill(venn.work, venn.VennNotes),
    "Maze": BuiltInSkill(maze.work, maze.MazeNotes),
    "Keypad": BuiltInSkill(keypad.work, keypad.KeypadNotes),
    "Morse": BuiltInSkill(morse.work, morse.MorseNotes),
    "Password": BuiltInSkill(password.work, password.PasswordNotes),
    "Simon": BuiltInSkill(simon.work, simon.SimonNotes),
    "Memory": BuiltInSkill(memory.work, memory.MemoryNotes),
    "WhosOnFirst": BuiltInSkill(whos_on_first.work, whos_on_first.WhosOnFirstNotes),
    "BigButton": BuiltInSkill(button.work, button.ButtonNotes),
    "Wires": BuiltInSkill(wires.work, wires.WiresNotes),
}


def skill_for(name: str) -> Skill | BuiltInSkill:
    """Return the skill for a module type, or stop the run if it has none."""
    if name not in SKILLS:
        raise SeatError(f"reference has no skill for {name}. Give one to add_module_type.", "stop")
    return SKILLS[name]
