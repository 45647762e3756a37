import re

from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.simulator.modules.venn import VennLook
from gptnt_ray.simulator.modules.wires import wire_name


def work(hands: Hands) -> Turns[None]:
    look: VennLook = hands.close_up.look
    wires = "; ".join(
        f"{' and '.join(each.colours)} with LED {'on' if each.is_led_on else 'off'} "
        f"and {'a' if each.has_star else 'no'} star"
        for each in look
    )
    yield from hands.consult(f"Upright wires, from the left: {wires}.")


def advise(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"Upright wires, from the left: (.+?)\.", message)):
        return None
    due = [
        wire_name(index)
        for index, words in enumerate(report[1].split("; "))
        if desk.rules.venn.is_due(words.split(), "a star" in words, "LED on" in words, desk.edgework)
    ]
    return instruction("Cut", due)
