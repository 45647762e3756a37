import re

from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.rules.needy import VENT_ANSWERS
from gptnt_ray.simulator.modules.vent_gas import VentLook, key_name


def work(hands: Hands) -> Turns[None]:
    look: VentLook = hands.close_up.look
    if len(look.lines) == 1:
        advice = yield from hands.ask_once(f"A screen above a Y key and an N key asks {look.lines[0]}")
        yield from hands.follow(advice)


def advise(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"A screen above a Y key and an N key asks (\w+)\?", message)):
        return None
    answers = {prompt.upper(): key for prompt, key in VENT_ANSWERS.items()}
    return instruction("Press", [key_name(answers[report[1]])])
