"""Nine depth-first spanning trees, and eighteen rings on cells of their own."""

from functools import partial
from itertools import product
from typing import Any

from gptnt_ray.rules.fresh.dice import Dice, redrawn
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import Cell, MazeLayout

_SIDE = 6
_CELLS = [(row, column) for row, column in product(range(_SIDE), repeat=2)]
_LONGEST_ROUTE = 28
"""Every move is a turn. The time limits were set for the standard mazes, whose longest routes are 23 to 34."""


def draw(dice: Dice, standard: RuleSet) -> dict[str, Any]:
    rings = iter(dice.shuffled(_CELLS))
    mazes = [
        redrawn(partial(_carved, dice, usual.id, *sorted([next(rings), next(rings)])), until=_is_short)
        for usual in standard.maze.mazes
    ]
    return {"mazes": [maze.model_dump() for maze in mazes]}


def _carved(dice: Dice, number: int, ring: Cell, other_ring: Cell) -> MazeLayout:
    trail = [dice.pick(_CELLS)]
    reached, gaps = set(trail), set[tuple[Cell, Cell]]()
    while trail:
        row, column = here = trail[-1]
        around = ((row - 1, column), (row, column - 1), (row, column + 1), (row + 1, column))
        if ahead := [cell for cell in around if cell in _CELLS and cell not in reached]:
            trail.append(there := dice.pick(ahead))
            reached.add(there)
            gaps.add((min(here, there), max(here, there)))
        else:
            trail.pop()

    def walls(down: int, across: int) -> tuple[str, ...]:
        return tuple(
            "".join("0" if ((r, c), (r + down, c + across)) in gaps else "1" for c in range(_SIDE - across))
            for r in range(_SIDE - down)
        )

    return MazeLayout(id=number, markers=(ring, other_ring), wall_right=walls(0, 1), wall_below=walls(1, 0))


def _is_short(maze: MazeLayout) -> bool:
    *_, end = maze.routes_from((0, 0))  # in a tree, the farthest cell from any other ends a longest route
    return max(map(len, maze.routes_from(end).values())) <= _LONGEST_ROUTE
