"""Wires."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Circle, Rect, Stroke
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.simulator.module import DealPhase, Module, Move, Part, pressing, wire
from gptnt_ray.simulator.streams import UnityRandom

_ROWS = (15, 33, 51, 69, 87, 105)


@dataclass(frozen=True)
class Wire:
    """One wire, in one of the six rows."""

    position: int
    color: str
    is_cut: bool = False


WiresLook = tuple[Wire, ...]


def wire_name(index: int) -> str:
    """Name a wire by its place among those present."""
    return f"{ORDINALS[index]} wire"


class Wires(Module[WiresLook]):
    """Three to six wires, of which one must be cut."""

    name = "Wires"
    deal_phase = DealPhase.AFTER_WIDGETS

    def deal(self, random: UnityRandom) -> None:
        rules = self.host.rules.wires
        count = min(6, 3 + int(6 * random.fraction()))
        positions = list(range(len(_ROWS)))
        while len(positions) > count:
            random.take(positions)
        last = len(rules.colors) - 1
        colours = [rules.colors[min(last, int(len(rules.colors) * random.fraction()))] for _ in positions]
        self._wires = {wire_name(n): Wire(positions[n], colours[n]) for n in range(count)}
        self._answer = wire_name(rules.wire_to_cut(colours, self.host.edgework))

    def press(self, part: str) -> None:
        if not self._wires[part].is_cut:
            self._wires[part] = replace(self._wires[part], is_cut=True)
            self.judge(part == self._answer)

    def right_moves(self) -> list[Move]:
        return [pressing(self._answer, "cut")]

    def is_settled_by(self, seen: Edgework) -> bool:
        return len(self.host.rules.wires.possible_cuts([each.color for each in self.look()], seen)) == 1

    def fields(self) -> dict[str, Any]:
        present = {w.position: {"position": w.position, "color": w.color, "isCut": w.is_cut} for w in self.look()}
        return {"wires": [present.get(position) for position in range(len(_ROWS))]}

    def look(self) -> WiresLook:
        return tuple(self._wires.values())

    @staticmethod
    def parts(look: WiresLook) -> list[Part]:
        return [Part(wire_name(n), _shape(w), (palette.NAMED[w.color],)) for n, w in enumerate(look)]

    @staticmethod
    def paint(canvas: Canvas, look: WiresLook) -> None:
        for x in (20, 95):
            canvas.fill(Rect.around((x, 60), 11, 108, 2), palette.CHARCOAL)
            for y in _ROWS:
                canvas.fill(Circle((x, y), 3.2), palette.PLATE_EDGE)
        for each in look:
            canvas.fill(_shape(each), palette.NAMED[each.color], palette.CHARCOAL, 0.5)


@cache
def _shape(each: Wire) -> Stroke:
    y = _ROWS[each.position]
    return wire((21, y), (94, y), 6, is_cut=each.is_cut, wave=2.2 if each.position % 2 else -2.2)
