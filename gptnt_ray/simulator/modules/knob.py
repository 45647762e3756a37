"""The needy Knob."""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import STEPS, Canvas, Circle, Direction, Point, Rect, arrow
from gptnt_ray.rules.needy import CLOCKWISE, Lamps, knob_positions
from gptnt_ray.simulator.module import Move, NeedyLook, NeedyModule, Part, paint_countdown, pressing
from gptnt_ray.simulator.streams import UnityRandom

KNOB = "knob"
_DIAL = Circle((60, 60), 15)
_DARK: Lamps = ("000000", "000000")


@dataclass(frozen=True)
class KnobLook(NeedyLook):
    """The countdown, the lamps, and the directions of the pointer and of the UP label."""

    lamps: Lamps
    pointer: Direction
    label: Direction


def clicks_to(position: Direction, pointer: Direction, label: Direction) -> int:
    """Count the clicks that bring the pointer to `position`, taking the label as up."""
    return (CLOCKWISE.index(label) + CLOCKWISE.index(position) - CLOCKWISE.index(pointer)) % len(CLOCKWISE)


class NeedyKnob(NeedyModule[KnobLook]):
    """A knob that must point where its lamps say when the countdown ends."""

    name = "NeedyKnob"

    def deal(self, random: UnityRandom) -> None:
        self._positions = knob_positions(self.host.rules)
        self._lamps = _DARK
        self._pointer: Direction = "up"
        self._label: Direction = "up"

    def begin_round(self) -> None:
        self._lamps = self.random.pick(list(self._positions))
        self._label = self.random.pick(CLOCKWISE)

    def run_out(self) -> None:
        if self._clicks_owed:
            self.strike()
        self._lamps = _DARK
        self.rest()

    @property
    def _clicks_owed(self) -> int:
        return clicks_to(self._positions[self._lamps], self._pointer, self._label) if self.is_awake else 0

    def press(self, part: str) -> None:
        self._pointer = CLOCKWISE[(CLOCKWISE.index(self._pointer) + 1) % len(CLOCKWISE)]

    def right_moves(self) -> list[Move]:
        return [pressing(KNOB)] if self._clicks_owed else []

    def make_right_move(self) -> None:
        for _ in range(self._clicks_owed):
            self.press(KNOB)

    def fields(self) -> dict[str, Any]:
        lamps = {str(number): lamp == "1" for number, lamp in enumerate("".join(self._lamps))}
        position = next(way for way in CLOCKWISE if not clicks_to(way, self._pointer, self._label))
        return {"knobPosition": position, "ledPosition": lamps}

    def look(self) -> KnobLook:
        return KnobLook(self.seconds_left, self._lamps, self._pointer, self._label)

    @staticmethod
    def parts(look: KnobLook) -> list[Part]:
        return [Part(KNOB, _DIAL)]

    @staticmethod
    def paint(canvas: Canvas, look: KnobLook) -> None:
        paint_countdown(canvas, look)
        canvas.fill(_DIAL, palette.CHARCOAL, palette.INK)
        canvas.fill(arrow(_from_dial(look.pointer, 3, 3), look.pointer, 22, 13), palette.WHITE)
        label = _from_dial(look.label, 30, 24)
        canvas.fill(Rect.around(label, 21, 12, 2), palette.CREAM)
        canvas.text(label, "UP", 12.5, palette.INK)
        canvas.fill(Rect(12, 92, 108, 117, 3), palette.INK)
        for y, row in zip((98.5, 110.5), look.lamps, strict=True):
            for column, lamp in enumerate(row):
                colour = palette.LAMP_GREEN if lamp == "1" else palette.CHARCOAL
                canvas.fill(Circle((22.5 + 15 * column, y), 4.4), colour, palette.PLATE_EDGE, 0.6)


def _from_dial(direction: Direction, across: float, down: float) -> Point:
    (x, y), (dx, dy) = _DIAL.centre, STEPS[direction]
    return x + dx * across, y + dy * down
