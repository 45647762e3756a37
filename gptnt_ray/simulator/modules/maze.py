"""Maze."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Circle, Direction, Point, Rect, arrow
from gptnt_ray.rules.tables import Cell
from gptnt_ray.simulator.module import DealPhase, Module, Move, Part, pressing
from gptnt_ray.simulator.streams import UnityRandom

_SIDE = 6
_PITCH = 13.6
_SCREEN = Rect.around((59, 61), 85, 85, 3)
_ARROW_CENTRES: dict[Direction, Point] = {"down": (59, 111), "left": (9, 61), "right": (109, 61), "up": (59, 11)}
_ARROWS = [Part(f"{way} arrow", arrow(centre, way, 10, 24)) for way, centre in _ARROW_CENTRES.items()]
_DIRECTIONS = {part.name: way for part, way in zip(_ARROWS, _ARROW_CENTRES, strict=True)}


@dataclass(frozen=True)
class MazeLook:
    """The rings, the square and the triangle. The walls cannot be seen."""

    rings: tuple[Cell, ...]
    square: Cell
    triangle: Cell


class Maze(Module[MazeLook]):
    """A square to lead to a triangle, between hidden walls."""

    name = "Maze"
    deal_phase = DealPhase.BEFORE_WIDGETS

    def deal(self, random: UnityRandom) -> None:
        def cell() -> Cell:
            column = random.below(_SIDE)
            return random.below(_SIDE), column

        self.layout = random.pick(self.host.rules.maze.mazes)
        self._square = self._goal = cell()
        while all(abs(start - goal) <= 1 for start, goal in zip(self._square, self._goal, strict=True)):
            self._goal = cell()

    def press(self, part: str) -> None:
        step = self.layout.neighbour(self._square, _DIRECTIONS[part])
        if self.is_solved or step is None:
            return
        if self.layout.has_wall(self._square, step):
            self.strike()
        else:
            self._square = step
            self.is_solved = step == self._goal

    def right_moves(self) -> list[Move]:
        return [pressing(f"{self.layout.route(self._square, self._goal)[0]} arrow")]

    def fields(self) -> dict[str, Any]:
        def position(cell: Cell) -> dict[str, int]:
            return {"row": cell[0], "column": cell[1]}

        return {
            "numRows": _SIDE,
            "numColumns": _SIDE,
            "squarePosition": position(self._square),
            "trianglePosition": position(self._goal),
            "circlePositions": [position(ring) for ring in self.look().rings],
        }

    def look(self) -> MazeLook:
        return MazeLook(tuple(sorted(self.layout.markers, key=lambda cell: cell[::-1])), self._square, self._goal)

    @staticmethod
    def parts(look: MazeLook) -> list[Part]:
        return _ARROWS

    @staticmethod
    def paint(canvas: Canvas, look: MazeLook) -> None:
        def centre(cell: Cell) -> Point:
            x, y = _SCREEN.centre
            return x + (cell[1] - 2.5) * _PITCH, y + (cell[0] - 2.5) * _PITCH

        for part in _ARROWS:
            canvas.fill(part.shape, palette.INK)
        canvas.fill(_SCREEN, palette.NAVY, palette.INK)
        for ring in look.rings:
            canvas.fill(Circle(centre(ring), 5.4), palette.NAVY, palette.LAMP_GREEN, 1.6)
        for cell in product(range(_SIDE), range(_SIDE)):
            canvas.fill(Rect.around(centre(cell), 3.6, 3.6), palette.DOT)
        x, y = centre(look.triangle)
        canvas.fill(arrow((x, y - 1), "up", 9.5, 10), palette.LAMP_RED)
        canvas.fill(Rect.around(centre(look.square), 6.6, 6.6), palette.WHITE)
