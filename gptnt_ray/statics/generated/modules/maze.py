"""Questions on Maze."""

from collections.abc import Iterator
from itertools import product

from gptnt_ray.drawing.canvas import STEPS
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import ORDINALS, Cell
from gptnt_ray.simulator.modules.maze import MazeLook
from gptnt_ray.statics.generated.answers import CELL, NUMBER
from gptnt_ray.statics.generated.plays import Play
from gptnt_ray.statics.generated.topic import Facts, Puzzle, Question, Target, Topic, Trait

_SIDE = 6
_COUNTING = "Rows count from 1 at the top, and columns from 1 at the left."


def _name(cell: Cell) -> str:
    return f"row {cell[0] + 1}, column {cell[1] + 1}"


_CELLS = {_name(cell): cell for cell in product(range(_SIDE), range(_SIDE))}


def _questions(rules: RuleSet) -> Iterator[Question[MazeLook]]:
    yield Question("coordinates", f"Where is the white square? {_COUNTING}", CELL, lambda look: [_name(look.square)])
    yield Question("coordinates", f"Where is the red triangle? {_COUNTING}", CELL, lambda look: [_name(look.triangle)])
    yield Question(
        "coordinates",
        f"Where is the green ring that is in the left half of the grid? {_COUNTING}",
        CELL,
        lambda look: [_name(ring) for ring in look.rings if ring[1] < _SIDE / 2],
    )
    yield Question(
        "counting",
        "How many rows of the grid are above the row of the white square?",
        NUMBER,
        lambda look: [look.square[0]],
    )
    yield Question(
        "counting",
        "How many columns of the grid are to the left of the column of the red triangle?",
        NUMBER,
        lambda look: [look.triangle[1]],
    )
    yield Question("description", "Where is the red triangle, seen from the white square?", None, _bearing)


def _ways(look: MazeLook) -> list[str]:
    """List the directions that bring the square nearer to the triangle."""
    down, across = (goal - start for start, goal in zip(look.square, look.triangle, strict=True))
    return [way for way, (x, y) in STEPS.items() if x * across + y * down > 0]


def _bearing(look: MazeLook) -> list[str]:
    ways = _ways(look)
    return [" and ".join(ways) if ways[1:] else f"straight {ways[0]}"]


def _targets(rules: RuleSet) -> Iterator[Target[MazeLook] | Trait[MazeLook]]:
    yield Target(
        "recognition",
        # With both in one column, plain "arrow" could fairly mean the one that points up or down.
        "the sideways arrow that points from the white square towards the column of the red triangle",
        lambda look: [f"{way} arrow" for way in _ways(look) if way in ("left", "right")],
    )
    yield from map(_arrow, STEPS)
    yield from map(_in_row, range(_SIDE))


def _arrow(way: str) -> Target[MazeLook]:
    return Target("position", f"the black arrow that points {way}", lambda look: [f"{way} arrow"])


def _in_row(row: int) -> Trait[MazeLook]:
    clause = f"whose white square is in the {ORDINALS[row]} row from the top"
    return Trait("counting", clause, lambda look: look.square[0] == row)


def _changes(before: MazeLook, after: MazeLook) -> list[str]:
    step = (after.square[1] - before.square[1], after.square[0] - before.square[0])
    return [f"The white square moved {way}" for way in STEPS if STEPS[way] == step]


def _puzzle(play: Play) -> Puzzle:
    mazes, look = play.bomb.rules.maze.mazes, play.module.look()

    def solve(facts: Facts) -> str | None:
        cells = {name: _CELLS[cell] for name, cell in facts.items()}
        maze = next((maze for maze in mazes if set(maze.markers) == {cells["ring"], cells["other"]}), None)
        return f"the {maze.route(cells['square'], cells['triangle'])[0]} arrow" if maze else None

    ring, other = look.rings
    layout = play.bomb.rules.maze.with_marker(ring)
    # A user's maze may have a loop, and so two right arrows. With no plausible option, it is never asked about.
    has_loop = "".join(layout.wall_right + layout.wall_below).count("0") >= len(_CELLS)
    free = [name for name, cell in _CELLS.items() if cell not in (look.square, look.triangle)]
    bare = [name for name, cell in _CELLS.items() if not any(cell in maze.markers for maze in mazes)]
    return Puzzle(
        "A Maze has one ring at {ring}, and the other at {other}. The white square is at {square}. The red triangle "
        "is at {triangle}. Which arrow starts the shortest way to the triangle, in the maze that has both these rings?",
        {"ring": _name(ring), "other": _name(other), "square": _name(look.square), "triangle": _name(look.triangle)},
        solve,
        {"triangle": free},
        {"ring": bare, "other": bare},
        [f"the {way} arrow" for way in STEPS if layout.neighbour(look.square, way) and not has_loop],
    )


TOPIC = Topic("the module with a grid of dots", 1, _questions, _targets, _changes, _puzzle)
