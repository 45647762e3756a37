import re

from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.simulator.modules.memory import KEY_NAMES, MemoryLook


def work(hands: Hands) -> Turns[None]:
    look: MemoryLook = hands.close_up.look
    if look.labels:
        labels = ", ".join(map(str, look.labels))
        yield from hands.consult(
            f"A screen shows {look.display} above the keys {labels}. Lamps lit: {look.stages_done}."
        )


def advise(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"A screen shows (\d) above the keys ([\d, ]+)\. Lamps lit: (\d)\.", message)):
        return None
    earlier = desk.memory_presses[: int(report[3])]
    press = desk.rules.memory.press(int(report[1]), [int(label) for label in report[2].split(", ")], earlier)
    desk.memory_presses = [*earlier, press]
    return instruction("Press", [KEY_NAMES[press.position - 1]])
