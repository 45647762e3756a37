import re

from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.simulator.modules.keypad import KEY_NAMES, KeypadLook


def work(hands: Hands) -> Turns[None]:
    look: KeypadLook = hands.close_up.look
    symbols = ", ".join(key.character for key in look)
    yield from hands.consult(f"Four keys have symbols. In reading order they are {symbols}.")


def advise(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"Four keys have symbols\. In reading order they are (.+?)\.", message)):
        return None
    names = {character: name for name, character in desk.rules.keypad.symbols.items()}
    symbols = [names[character] for character in report[1].split(", ")]
    return instruction("Press", [KEY_NAMES[symbols.index(symbol)] for symbol in desk.rules.keypad.in_order(symbols)])
