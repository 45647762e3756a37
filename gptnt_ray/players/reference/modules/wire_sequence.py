import re

from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.simulator.modules.wire_sequence import WireSequenceLook, wire_name


def work(hands: Hands) -> Turns[None]:
    look: WireSequenceLook = hands.close_up.look
    if look.wires is not None:
        wires = ", ".join(f"{each.color} from {each.terminal + 1} to {each.letter}" for each in look.wires)
        yield from hands.consult(f"Panel {look.panels_done + 1} joins numbers to letters: {wires or 'no wires'}.")


def advise(message: str, desk: Desk) -> str | None:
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
            due.append(wire_name(terminal))
    move_on = instruction("Press", ["down arrow"])
    return f"{instruction('Cut', due)} {move_on}" if due else move_on
