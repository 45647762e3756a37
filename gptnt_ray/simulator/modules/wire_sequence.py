"""Wire Sequence."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Circle, Direction, Rect, Stroke, arrow
from gptnt_ray.simulator.module import DealPhase, Module, Move, Part, paint_key, paint_stage_lamps, pressing, wire
from gptnt_ray.simulator.streams import UnityRandom

_PER_PANEL = 3
_PANELS = 4
_LETTERS = "ABC"
_ROWS = (38, 61, 84)
_LEFT, _RIGHT = 27, 80
_ARROW_KEYS: dict[Direction, Rect] = {"down": Rect.around((53, 108), 32, 14, 2), "up": Rect.around((53, 14), 32, 14, 2)}
_CHANGE_MS = 1400


@dataclass(frozen=True)
class SequenceWire:
    """One wire, from a terminal to a letter. Terminals count from 0 over all panels."""

    terminal: int
    color: str
    letter: str
    is_cut: bool = False


@dataclass(frozen=True)
class WireSequenceLook:
    """The stage lamps, and the panel's wires, which are None while no panel is showing."""

    panels_done: int
    wires: tuple[SequenceWire, ...] | None


def wire_name(terminal: int) -> str:
    """Name a wire by the number that its terminal shows."""
    return f"wire from {terminal + 1}"


class WireSequence(Module[WireSequenceLook]):
    """Panels of wires, each cut or left by its letter and by how many of its colour came before."""

    name = "WireSequence"
    deal_phase = DealPhase.BEFORE_WIDGETS

    def deal(self, random: UnityRandom) -> None:
        rules = self.host.rules.wire_sequence
        stock = [(colour, random.pick(_LETTERS)) for colour in ("red", "blue", "black") for _ in range(9)]
        stock = random.shuffled(stock)
        ends = random.shuffled([*stock[:9], stock[-1], None, None, None])[: _PANELS * _PER_PANEL]
        if not any(ends[:_PER_PANEL]):
            first = next(index for index, end in enumerate(ends) if end)
            ends[random.below(_PER_PANEL)], ends[first] = ends[first], None
        wires = [SequenceWire(terminal, *end) for terminal, end in enumerate(ends) if end]
        self._wires = {wire_name(each.terminal): each for each in wires}
        colours = [each.color for each in wires]
        due = (each for index, each in enumerate(wires) if rules.is_due(each.color, each.letter, colours[:index]))
        self._to_cut = {wire_name(each.terminal) for each in due}
        self._panel = 0

    def _showing(self) -> dict[str, SequenceWire]:
        return {name: each for name, each in self._wires.items() if each.terminal // _PER_PANEL == self._panel}

    def _due(self) -> list[str]:
        return [name for name, each in self._showing().items() if name in self._to_cut and not each.is_cut]

    def press(self, part: str) -> None:
        if self.is_solved:
            return
        if part == "up arrow":
            self._turn_to(max(0, self._panel - 1))
        elif part == "down arrow":
            if self._due():
                self.strike()
            else:
                self._turn_to(self._panel + 1)
        elif not self._wires[part].is_cut:
            self._wires[part] = replace(self._wires[part], is_cut=True)
            if part not in self._to_cut:
                self.strike()

    def _turn_to(self, panel: int) -> None:
        self.is_solved = panel == _PANELS
        if panel != self._panel and not self.is_solved:
            self.moving_until = self.host.now + _CHANGE_MS
        self._panel = panel

    def right_moves(self) -> list[Move]:
        return [pressing(name, "cut") for name in self._due()] or [pressing("down arrow")]

    def fields(self) -> dict[str, Any]:
        wires: list[dict[str, Any] | None] = [None] * (_PANELS * _PER_PANEL)
        for each in self._wires.values():
            ends = {"startPositionNumber": each.terminal, "endPositionLetter": each.letter}
            wires[each.terminal] = {**ends, "color": each.color, "isCut": each.is_cut}
        return {"panel": self._panel + 1, "isEmerged": not self.is_moving, "wires": wires}

    def look(self) -> WireSequenceLook:
        is_shut = self.is_moving or self.is_solved
        return WireSequenceLook(self._panel, None if is_shut else tuple(self._showing().values()))

    @staticmethod
    def parts(look: WireSequenceLook) -> list[Part]:
        wires = [Part(wire_name(w.terminal), _shape(w), (palette.NAMED[w.color],)) for w in look.wires or ()]
        # Green and yellow, which no wire is.
        down = Part("down arrow", _ARROW_KEYS["down"], (palette.NAMED["green"],))
        return [down, Part("up arrow", _ARROW_KEYS["up"], (palette.NAMED["yellow"],)), *wires]

    @staticmethod
    def paint(canvas: Canvas, look: WireSequenceLook) -> None:
        for direction, key in _ARROW_KEYS.items():
            paint_key(canvas, key, "", 0)
            canvas.fill(arrow(key.centre, direction, 8, 15), palette.INK)
        paint_stage_lamps(canvas, Rect(103, 36, 116, 96, 1), look.panels_done, _PANELS)
        canvas.fill(Rect(9, 25, 99, 97, 2), palette.CHARCOAL if look.wires is None else palette.TAN, palette.INK)
        if look.wires is None:
            return
        for row, y in enumerate(_ROWS):
            canvas.text((17, y), str(look.panels_done * _PER_PANEL + row + 1), 14, palette.INK, max_width=13)
            canvas.text((92, y), _LETTERS[row], 14, palette.INK)
            for x in (_LEFT + 1, _RIGHT):
                canvas.fill(Circle((x, y), 4), palette.PLATE_EDGE)
        for each in look.wires:
            edge = palette.PLATE_EDGE if each.color == "black" else palette.INK
            canvas.fill(_shape(each), palette.NAMED[each.color], edge, 0.7)


@cache
def _shape(each: SequenceWire) -> Stroke:
    start, end = _ROWS[each.terminal % _PER_PANEL], _ROWS[_LETTERS.index(each.letter)]
    # Wires that share a letter arrive side by side, and a cut is made before any two can cross.
    arrival = end + 2.5 * (each.terminal % _PER_PANEL - 1)
    return wire((_LEFT + 1, start), (_RIGHT, arrival), 4.6, is_cut=each.is_cut, cut_at=0.22)
