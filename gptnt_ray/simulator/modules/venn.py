"""Complicated Wires."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Circle, Rect, Stroke, star
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.tables import VennRow
from gptnt_ray.simulator.module import DealPhase, Module, Move, Part, pressing, wire
from gptnt_ray.simulator.modules.wires import wire_name
from gptnt_ray.simulator.streams import UnityRandom

_COLUMNS = (14, 32.4, 50.8, 69.2, 87.6, 106)
_WIDTH = 6
_STRIPE_POINTS = 4


@dataclass(frozen=True)
class VennWire:
    """One wire, with its LED and its star."""

    position: int
    colours: tuple[str, ...]
    is_led_on: bool
    has_star: bool
    is_cut: bool = False


VennLook = tuple[VennWire, ...]


class Venn(Module[VennLook]):
    """Wires that are each cut or left by their colours, LED and star."""

    name = "Venn"
    deal_phase = DealPhase.AFTER_WIDGETS

    def deal(self, random: UnityRandom) -> None:
        self._rules = self.host.rules.venn
        count = min(6, 4 + int(6 * random.fraction()))
        wires = [
            VennWire(
                position,
                colours=tuple(random.pick(self._rules.colors).split(", ")),
                is_led_on=random.fraction() > 0.5,
                has_star=random.fraction() > 0.5,
            )
            for position in sorted(random.shuffled(range(len(_COLUMNS)))[:count])
        ]
        # One wire is replaced by one that is always cut, so that there is something to do.
        row = random.pick([row for row in self._rules.table if row.code == "C"])
        index = random.below(count)
        wires[index] = VennWire(wires[index].position, _colours_of(row), row.led, row.star)
        self._wires = {wire_name(index): each for index, each in enumerate(wires)}

    def _due(self) -> list[str]:
        return [
            name
            for name, each in self._wires.items()
            if not each.is_cut and self._rules.is_due(each.colours, each.has_star, each.is_led_on, self.host.edgework)
        ]

    def press(self, part: str) -> None:
        if self._wires[part].is_cut:
            return
        if part not in self._due():
            self.strike()
        self._wires[part] = replace(self._wires[part], is_cut=True)
        self.is_solved = not self._due()

    def right_moves(self) -> list[Move]:
        return [pressing(name, "cut") for name in self._due()]

    def is_settled_by(self, seen: Edgework) -> bool:
        return all(self._rules.is_due(w.colours, w.has_star, w.is_led_on, seen) is not None for w in self.look())

    def fields(self) -> dict[str, Any]:
        present = {
            each.position: {
                "position": each.position,
                "color": ", ".join(each.colours),
                "isCut": each.is_cut,
                "isLedOn": each.is_led_on,
                "hasStar": each.has_star,
            }
            for each in self.look()
        }
        return {"wires": [present.get(position) for position in range(len(_COLUMNS))]}

    def look(self) -> VennLook:
        return tuple(self._wires.values())

    @staticmethod
    def parts(look: VennLook) -> list[Part]:
        return [
            Part(wire_name(n), _shape(each.position, each.is_cut), tuple(palette.NAMED[c] for c in each.colours))
            for n, each in enumerate(look)
        ]

    @staticmethod
    def paint(canvas: Canvas, look: VennLook) -> None:
        canvas.fill(Rect(5, 20, 115, 40, 2), palette.PLATE_EDGE)
        canvas.fill(Rect(5, 88, 115, 95, 1), palette.PLATE_EDGE)
        present = {each.position: each for each in look}
        for position, x in enumerate(_COLUMNS):
            each = present.get(position)
            is_lit = each is not None and each.is_led_on
            canvas.fill(Circle((x, 28), 5), palette.WHITE if is_lit else palette.BLACK, palette.CHARCOAL)
            canvas.fill(Rect.around((x, 103), 15.5, 14, 1), palette.TAN, palette.CHARCOAL, 0.6)
            if each is not None:
                _paint_wire(canvas, each)
                if each.has_star:
                    canvas.fill(star((x, 103.6), 7), palette.INK)


def _colours_of(row: VennRow) -> tuple[str, ...]:
    return tuple(colour for colour, has in (("red", row.red), ("blue", row.blue)) if has) or ("white",)


@cache
def _shape(position: int, is_cut: bool) -> Stroke:
    x = _COLUMNS[position]
    return wire((x, 38), (x, 93), _WIDTH, is_cut=is_cut)


def _paint_wire(canvas: Canvas, each: VennWire) -> None:
    shape = _shape(each.position, each.is_cut)
    canvas.fill(shape, palette.NAMED[each.colours[0]], palette.CHARCOAL, 0.5)
    stripes = tuple(
        path[start : start + _STRIPE_POINTS + 1]
        for path in shape.paths
        for start in range(_STRIPE_POINTS, len(path) - 1, 2 * _STRIPE_POINTS)
    )
    canvas.fill(Stroke(stripes, _WIDTH), palette.NAMED[each.colours[-1]])
