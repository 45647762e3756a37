import re

from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.simulator.modules.whos_on_first import KEY_NAMES, WhosOnFirstLook


def work(hands: Hands) -> Turns[None]:
    look: WhosOnFirstLook = hands.close_up.look
    if look.labels:
        display = f"reads {look.display}" if look.display else "is empty"
        yield from hands.consult(f"A display {display}. Its six keys, in reading order, say {', '.join(look.labels)}.")


def advise(message: str, desk: Desk) -> str | None:
    pattern = r"A display (?:is empty|reads (.+?))\. Its six keys, in reading order, say (.+?)\."
    if not (report := re.search(pattern, message)):
        return None
    return instruction(
        "Press", [KEY_NAMES[desk.rules.whos_on_first.key_to_press(report[1] or "", report[2].split(", "))]]
    )
