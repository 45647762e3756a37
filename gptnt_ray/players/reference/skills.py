"""What the scripted pair knows of each module type."""

import re
from collections.abc import Callable
from typing import NamedTuple

from gptnt_ray.game.seat import SeatError
from gptnt_ray.players.reference import timed_skills
from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.rules.tables import ORDINALS, Cell
from gptnt_ray.simulator.modules import keypad, memory, whos_on_first, wire_sequence
from gptnt_ray.simulator.modules.maze import MazeLook
from gptnt_ray.simulator.modules.password import SUBMIT, WHEEL_SIZE, turn_name
from gptnt_ray.simulator.modules.venn import VennLook
from gptnt_ray.simulator.modules.wires import WiresLook, wire_name


def _work_keypad(hands: Hands) -> Turns[None]:
    look: keypad.KeypadLook = hands.close_up.look
    symbols = ", ".join(key.character for key in look)
    yield from hands.consult(f"Four keys have symbols. In reading order they are {symbols}.")


def _advise_keypad(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"Four keys have symbols\. In reading order they are (.+?)\.", message)):
        return None
    names = {character: name for name, character in desk.rules.keypad.symbols.items()}
    symbols = [names[character] for character in report[1].split(", ")]
    in_order = desk.rules.keypad.in_order(symbols)
    return instruction("Press", [keypad.KEY_NAMES[symbols.index(symbol)] for symbol in in_order])


def _work_maze(hands: Hands) -> Turns[None]:
    look: MazeLook = hands.close_up.look
    shapes = f"a white square at {_place(look.square)} and a red triangle at {_place(look.triangle)}"
    yield from hands.consult(f"A grid of dots has rings at {' and '.join(map(_place, look.rings))}, {shapes}.")


def _advise_maze(message: str, desk: Desk) -> str | None:
    if "A grid of dots has rings" not in message:
        return None
    places = re.findall(r"row (\d) column (\d)", message)
    ring, _, square, triangle = ((int(row) - 1, int(column) - 1) for row, column in places)
    return instruction("Press", [f"{way} arrow" for way in desk.rules.maze.with_marker(ring).route(square, triangle)])


def _place(cell: Cell) -> str:
    return f"row {cell[0] + 1} column {cell[1] + 1}"


def _work_memory(hands: Hands) -> Turns[None]:
    look: memory.MemoryLook = hands.close_up.look
    if look.labels:
        keys = ", ".join(map(str, look.labels))
        yield from hands.consult(f"A screen shows {look.display} above the keys {keys}. Lamps lit: {look.stages_done}.")


def _advise_memory(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"A screen shows (\d) above the keys ([\d, ]+)\. Lamps lit: (\d)\.", message)):
        return None
    earlier = desk.memory_presses[: int(report[3])]
    press = desk.rules.memory.press(int(report[1]), [int(label) for label in report[2].split(", ")], earlier)
    desk.memory_presses = [*earlier, press]
    return instruction("Press", [memory.KEY_NAMES[press.position - 1]])


_PLACES = ORDINALS[:5]


def _work_password(hands: Hands) -> Turns[None]:
    wheels: dict[int, list[str]] = {}
    while True:
        known = "".join(f" The {_PLACES[n]} can be {', '.join(letters)}." for n, letters in wheels.items())
        advice = yield from hands.ask(f"Five letters on a green screen read {_showing(hands)}.{known}")
        if request := re.search(rf"Cycle the ({'|'.join(_PLACES)}) letter", advice):
            place = _PLACES.index(request[1])
            wheels[place] = [_showing(hands)[place]]
            while len(wheels[place]) < WHEEL_SIZE:
                yield from hands.click(turn_name(place, "down"))
                wheels[place].append(_showing(hands)[place])
        elif request := re.search(r"Spell ([A-Z]{5})\b", advice):
            for place, letter in enumerate(request[1]):
                yield from _turn_to(letter, place, wheels.get(place, []), hands)
            yield from hands.click(SUBMIT)
        else:
            return


def _advise_password(message: str, desk: Desk) -> str | None:
    if "Five letters on a green screen" not in message:
        return None
    known = {_PLACES.index(place): letters for place, letters in re.findall(r"The (\w+) can be (.+?)\.", message)}
    words = [word.upper() for word in desk.rules.password.words]
    fitting = [word for word in words if all(word[place] in letters for place, letters in known.items())]
    if len(fitting) <= 1:
        return f"Spell {fitting[0]}, then submit it."
    unknown = (place for place in range(len(_PLACES)) if place not in known)
    telling = max(unknown, key=lambda place: len({word[place] for word in fitting}))
    return f"Cycle the {_PLACES[telling]} letter, and tell me all that it can be."


def _showing(hands: Hands) -> str:
    return str(hands.close_up.look.letters)


def _turn_to(letter: str, place: int, wheel: list[str], hands: Hands) -> Turns[None]:
    for _ in range(WHEEL_SIZE):
        showing = _showing(hands)[place]
        if showing == letter:
            return
        downward = (wheel.index(letter) - wheel.index(showing)) % WHEEL_SIZE if letter in wheel else 0
        yield from hands.click(turn_name(place, "up" if downward > WHEEL_SIZE / 2 else "down"))


def _work_venn(hands: Hands) -> Turns[None]:
    look: VennLook = hands.close_up.look
    wires = "; ".join(
        f"{' and '.join(w.colours)} with LED {'on' if w.is_led_on else 'off'} and {'a' if w.has_star else 'no'} star"
        for w in look
    )
    yield from hands.consult(f"Upright wires, from the left: {wires}.")


def _advise_venn(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"Upright wires, from the left: (.+?)\.", message)):
        return None
    wires = report[1].split("; ")
    verdicts = (desk.rules.venn.is_due(w.split(), "a star" in w, "LED on" in w, desk.edgework) for w in wires)
    return instruction("Cut", [wire_name(index) for index, is_due in enumerate(verdicts) if is_due])


def _work_whos_on_first(hands: Hands) -> Turns[None]:
    look: whos_on_first.WhosOnFirstLook = hands.close_up.look
    if look.labels:
        display = f"reads {look.display}" if look.display else "is empty"
        yield from hands.consult(f"A display {display}. Its six keys, in reading order, say {', '.join(look.labels)}.")


def _advise_whos_on_first(message: str, desk: Desk) -> str | None:
    pattern = r"A display (?:is empty|reads (.+?))\. Its six keys, in reading order, say (.+?)\."
    if not (report := re.search(pattern, message)):
        return None
    key = desk.rules.whos_on_first.key_to_press(report[1] or "", report[2].split(", "))
    return instruction("Press", [whos_on_first.KEY_NAMES[key]])


def _work_wire_sequence(hands: Hands) -> Turns[None]:
    look: wire_sequence.WireSequenceLook = hands.close_up.look
    if look.wires is not None:
        wires = ", ".join(f"{each.color} from {each.terminal + 1} to {each.letter}" for each in look.wires)
        yield from hands.consult(f"Panel {look.panels_done + 1} joins numbers to letters: {wires or 'no wires'}.")


def _advise_wire_sequence(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"Panel (\d) joins numbers to letters: (.+?)\.", message)):
        return None
    if report[1] == "1":
        desk.sequence_colours.clear()
    due = []
    for colour, number, letter in re.findall(r"(\w+) from (\d+) to ([ABC])", report[2]):
        terminal = int(number) - 1
        desk.sequence_colours[terminal] = colour
        earlier = [other for start, other in desk.sequence_colours.items() if start < terminal]
        if desk.rules.wire_sequence.is_due(colour, letter, earlier):
            due.append(wire_sequence.wire_name(terminal))
    move_on = instruction("Press", ["down arrow"])
    return f"{instruction('Cut', due)} {move_on}" if due else move_on


def _work_wires(hands: Hands) -> Turns[None]:
    look: WiresLook = hands.close_up.look
    yield from hands.consult(f"Plain wires run across. From the top they are {', '.join(w.color for w in look)}.")


def _advise_wires(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"Plain wires run across\. From the top they are (.+?)\.", message)):
        return None
    return instruction("Cut", [wire_name(desk.rules.wires.wire_to_cut(report[1].split(", "), desk.edgework))])


class Skill(NamedTuple):
    """How the reference player solves one module type, in both roles."""

    work: Callable[[Hands], Turns[None]]
    """The Defuser's turns, once zoomed in. It is begun again until the module is solved."""
    advise: Callable[[str, Desk], str | None]
    """The Expert's answer to a message, or None if that is about another module."""


SKILLS = {
    "BigButton": Skill(timed_skills.work_button, timed_skills.advise_button),
    "Keypad": Skill(_work_keypad, _advise_keypad),
    "Maze": Skill(_work_maze, _advise_maze),
    "Memory": Skill(_work_memory, _advise_memory),
    "Morse": Skill(timed_skills.work_morse, timed_skills.advise_morse),
    "Password": Skill(_work_password, _advise_password),
    "Simon": Skill(timed_skills.work_simon, timed_skills.advise_simon),
    "Venn": Skill(_work_venn, _advise_venn),
    "WhosOnFirst": Skill(_work_whos_on_first, _advise_whos_on_first),
    "WireSequence": Skill(_work_wire_sequence, _advise_wire_sequence),
    "Wires": Skill(_work_wires, _advise_wires),
    "NeedyCapacitor": Skill(timed_skills.work_capacitor, timed_skills.advise_capacitor),
    "NeedyKnob": Skill(timed_skills.work_knob, timed_skills.advise_knob),
    "NeedyVentGas": Skill(timed_skills.work_vent_gas, timed_skills.advise_vent_gas),
}


def skill_for(name: str) -> Skill:
    """Return the skill for a module type, or stop the run if it has none."""
    if name not in SKILLS:
        raise SeatError(f"reference has no skill for {name}. Give one to add_module_type.", "stop")
    return SKILLS[name]
