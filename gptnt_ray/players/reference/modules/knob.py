import re

from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.rules.needy import CLOCKWISE, knob_positions
from gptnt_ray.simulator.modules.knob import KNOB, KnobLook, clicks_to

_REPORT = re.compile(r"A knob points (\w+), and its label lies (\w+)\. Its lamps, with 1 for lit, are (\d+) over (\d+)")


def work(hands: Hands) -> Turns[None]:
    look: KnobLook = hands.close_up.look
    if look.seconds is not None:
        yield from hands.consult(
            f"A knob points {look.pointer}, and its label lies {look.label}. "
            f"Its lamps, with 1 for lit, are {' over '.join(look.lamps)}."
        )


def advise(message: str, desk: Desk) -> str | None:
    if not (report := _REPORT.search(message)):
        return None
    ways = {str(way): way for way in CLOCKWISE}
    clicks = clicks_to(knob_positions(desk.rules)[report[3], report[4]], ways[report[1]], ways[report[2]])
    return instruction("Click", [KNOB] * clicks) if clicks else "Leave it as it is."
