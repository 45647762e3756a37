"""Keypad."""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Rect
from gptnt_ray.simulator.module import DealPhase, Module, Move, Part, pressing
from gptnt_ray.simulator.streams import UnityRandom

KEY_NAMES = ("top left key", "top right key", "bottom left key", "bottom right key")
_STATE_KEYS = ("topLeft", "topRight", "bottomLeft", "bottomRight")
_KEYS = [Rect.around((x, y), 43, 45, 3) for y in (41, 91) for x in (31, 79)]
_LAMPS = {None: palette.CHARCOAL, "green": palette.LAMP_GREEN, "red": palette.LAMP_RED}
_RED_MS = 1000


@dataclass(frozen=True)
class Key:
    """One key's symbol, and the colour of its lamp if that is lit."""

    character: str
    lamp: str | None


KeypadLook = tuple[Key, ...]


class Keypad(Module[KeypadLook]):
    """Four symbols to press in the order of the one column that holds them all."""

    name = "Keypad"
    deal_phase = DealPhase.BEFORE_WIDGETS

    def deal(self, random: UnityRandom) -> None:
        self._rules = self.host.rules.keypad
        column = list(random.pick(self._rules.columns))
        self._symbols = [random.take(column) for _ in KEY_NAMES]
        self._due = [KEY_NAMES[self._symbols.index(symbol)] for symbol in self._rules.in_order(self._symbols)]
        self._red_until: dict[str, int] = {}

    def press(self, part: str) -> None:
        if part not in self._due:
            return
        if part == self._due[0]:
            self._due.pop(0)
            self.is_solved = not self._due
        else:
            self._red_until[part] = self.host.now + _RED_MS
            self.strike()

    def right_moves(self) -> list[Move]:
        return [pressing(self._due[0])]

    def _lamp(self, key: str) -> str | None:
        if self.host.is_over:
            return None  # as in every final state of the real game
        if key not in self._due:
            return "green"
        return "red" if self.host.now < self._red_until.get(key, self.host.now) else None

    def fields(self) -> dict[str, Any]:
        keys = zip(_STATE_KEYS, self._symbols, KEY_NAMES, strict=True)
        return {field: {"symbol": symbol, "color": self._lamp(key)} for field, symbol, key in keys}

    def look(self) -> KeypadLook:
        keys = zip(self._symbols, KEY_NAMES, strict=True)
        return tuple(Key(self._rules.symbols[symbol], self._lamp(key)) for symbol, key in keys)

    @staticmethod
    def parts(look: KeypadLook) -> list[Part]:
        return [Part(name, box) for name, box in zip(KEY_NAMES, _KEYS, strict=True)]

    @staticmethod
    def paint(canvas: Canvas, look: KeypadLook) -> None:
        for key, box in zip(look, _KEYS, strict=True):
            x = box.centre[0]
            canvas.fill(box, palette.CREAM, palette.CHARCOAL)
            canvas.fill(Rect.around((x, box.top + 5), 20, 5, 1), _LAMPS[key.lamp])
            canvas.glyph((x, box.top + 27), key.character, 30, palette.INK)
