import re

from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.simulator.modules.wires import WiresLook, wire_name


def work(hands: Hands) -> Turns[None]:
    look: WiresLook = hands.close_up.look
    yield from hands.consult(f"Plain wires run across. From the top they are {', '.join(w.color for w in look)}.")


def advise(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"Plain wires run across\. From the top they are (.+?)\.", message)):
        return None
    return instruction("Cut", [wire_name(desk.rules.wires.wire_to_cut(report[1].split(", "), desk.edgework))])
