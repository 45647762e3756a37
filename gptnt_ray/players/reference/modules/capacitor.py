import re

from gptnt_ray.game.inputs import GameActionType
from gptnt_ray.players.reference.desk import Desk
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.simulator.modules.capacitor import FULL_SECONDS, LEVER

_REPORT = "A gauge beside a lever fills as a small countdown falls."


def work(hands: Hands) -> Turns[None]:
    advice = yield from hands.ask_once(_REPORT)
    if order := re.search(r"Hold the lever until the countdown reads (\d\d?)\b", advice):
        goal = min(int(order[1]), FULL_SECONDS)
        yield from hands.click(LEVER, GameActionType.hold)
        while (hands.close_up.look.seconds or goal) < goal:
            yield from hands.wait("The countdown is still rising.")
        yield from hands.do(GameActionType.zoom_out, "The countdown is full, and leaving lets the lever go.")


def advise(message: str, desk: Desk) -> str | None:
    if _REPORT not in message:
        return None
    return f"Hold the lever until the countdown reads {FULL_SECONDS}, and come back before it runs out."
