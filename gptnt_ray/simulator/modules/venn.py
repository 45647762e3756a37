"""Complicated Wires."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Circle, Rect, Stroke, star
from gptnt_ray.rules.conditions import Edgework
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
        wires = []
        for position in sorted(random.shuffled(range(len(_COLUMNS)))[:count]):
            colours = tuple(random.pick(self._rules.colors).split(", "))
            wires.append(VennWire(position, colours, random.fraction() > 0.5, random.fraction() > 0.5))
        # One wire is replaced by one that is always cut, so that there is something to do.
        row = random.pick([row for row in self._rules.table if row.code == "C"])
        colours = tuple(colour for colour, has in (("red", row.red), ("blue", row.blue)) if has) or ("white",)
        index = random.below(count)
        wires[index] = VennWire(wires[index].position, colours, row.led, row.star)
        self._wires = {wire_name(index): each for index, each in enumerate(wires)}

    def _is_due(self, each: VennWire, edgework: Edgework) -> bool | None:
        return self._rules.is_due(each.colours, each.has_star, each.is_led_on, edgework)

    def _due(self) -> list[str]:
        return [name for name, w in self._wires.items() if not w.is_cut and self._is_due(w, self.host.edgework)]

    def press(self, part: str) -> None:
        if self._wires[part].is_cut:
            return
        due = self._due()
        if part not in due:
            self.strike()
        self._wires[part] = replace(self._wires[part], is_cut=True)
        self.is_solved = due in ([], [part])

    def right_moves(self) -> list[Move]:
        return [pressing(name, "cut") for name in self._due()]

    def is_settled_by(self, seen: Edgework) -> bool:
        return all(self._is_due(each, seen) is not None for each in self.look())

    def fields(self) -> dict[str, Any]:
        wires: list[dict[str, Any] | None] = [None] * len(_COLUMNS)
        for each in self.look():
            flags = {"isCut": each.is_cut, "isLedOn": each.is_led_on, "hasStar": each.has_star}
            wires[each.position] = {"position": each.position, "color": ", ".join(each.colours), **flags}
        return {"wires": wires}

    def look(self) -> VennLook:
        return tuple(self._wires.values())

    @staticmethod
    def parts(look: VennLook) -> list[Part]:
        return [Part(wire_name(n), _shape(w), tuple(palette.NAMED[c] for c in w.colours)) for n, w in enumerate(look)]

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


@cache
def _shape(each: VennWire) -> Stroke:
    x = _COLUMNS[each.position]
    return wire((x, 38), (x, 93), _WIDTH, is_cut=each.is_cut)


def _paint_wire(canvas: Canvas, each: VennWire) -> None:
    shape = _shape(each)
    canvas.fill(shape, palette.NAMED[each.colours[0]], palette.CHARCOAL, 0.5)
    for path in shape.paths:
        for start in range(_STRIPE_POINTS, len(path) - 1, 2 * _STRIPE_POINTS):
            canvas.fill(Stroke((path[start : start + _STRIPE_POINTS + 1],), _WIDTH), palette.NAMED[each.colours[-1]])
