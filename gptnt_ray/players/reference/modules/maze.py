import re

from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.rules.tables import Cell
from gptnt_ray.simulator.modules.maze import MazeLook


def work(hands: Hands) -> Turns[None]:
    look: MazeLook = hands.close_up.look
    yield from hands.consult(
        f"A grid of dots has rings at {' and '.join(map(_place, look.rings))}, "
        f"a white square at {_place(look.square)} and a red triangle at {_place(look.triangle)}."
    )


def advise(message: str, desk: Desk) -> str | None:
    if "A grid of dots has rings" not in message:
        return None
    places = re.findall(r"row (\d) column (\d)", message)
    ring, _, square, triangle = ((int(row) - 1, int(column) - 1) for row, column in places)
    return instruction("Press", [f"{way} arrow" for way in desk.rules.maze.with_marker(ring).route(square, triangle)])


def _place(cell: Cell) -> str:
    return f"row {cell[0] + 1} column {cell[1] + 1}"
