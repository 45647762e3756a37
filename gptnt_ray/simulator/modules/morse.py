"""Morse Code."""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Rect, arrow, line
from gptnt_ray.simulator.module import POWERED_AT, DealPhase, Module, Move, Part, paint_key, pressing
from gptnt_ray.simulator.streams import UnityRandom

UNIT_MS = 270
_SIGNS = {".": "1", "-": "111"}
_SIGN_GAP, _LETTER_GAP, _WORD_GAP = "0", "0" * 4, "0" * 10
_TRANSMIT_KEY = Rect(41, 91, 79, 111, 2)
_TRANSMIT = Part("TX key", _TRANSMIT_KEY)
_LEFT = Part("left arrow", arrow((11, 71), "left", 12, 22))
_RIGHT = Part("right arrow", arrow((109, 71), "right", 12, 22))
_READOUT = Rect(21, 60, 99, 82, 2)


@dataclass(frozen=True)
class MorseLook:
    """The lamp and the dial."""

    is_lit: bool
    frequency: int


class Morse(Module[MorseLook]):
    """A lamp that blinks a word, and a dial to set to that word's frequency."""

    name = "Morse"
    deal_phase = DealPhase.AFTER_WIDGETS

    def deal(self, random: UnityRandom) -> None:
        rules = self.host.rules.morse
        self._word = random.pick(list(rules.frequency))
        self._answer = rules.frequency[self._word]
        self._stops = rules.stops
        self._frequency = self._stops[0]
        letters = (_SIGN_GAP.join(_SIGNS[sign] for sign in rules.alphabet[letter]) for letter in self._word)
        self._units = _LETTER_GAP.join(letters) + _WORD_GAP

    def press(self, part: str) -> None:
        if part == _TRANSMIT.name:
            self.judge(self._frequency == self._answer)
        else:
            stop = self._stops.index(self._frequency) + (1 if part == _RIGHT.name else -1)
            self._frequency = self._stops[max(0, min(len(self._stops) - 1, stop))]

    def right_moves(self) -> list[Move]:
        arrow_due = _RIGHT if self._frequency < self._answer else _LEFT
        return [pressing((_TRANSMIT if self._frequency == self._answer else arrow_due).name)]

    def fields(self) -> dict[str, Any]:
        current, correct = float(self._frequency), float(self._answer)
        return {"sequence": self._word, "currentFrequency": current, "correctFrequency": correct}

    def look(self) -> MorseLook:
        unit = (self.host.now - POWERED_AT) // UNIT_MS
        is_lit = unit >= 0 and not self.is_solved and self._units[unit % len(self._units)] == "1"
        return MorseLook(is_lit, self._frequency)

    @staticmethod
    def parts(look: MorseLook) -> list[Part]:
        return [_TRANSMIT, _LEFT, _RIGHT]

    @staticmethod
    def paint(canvas: Canvas, look: MorseLook) -> None:
        canvas.fill(Rect(9, 13, 67, 25, 2), palette.CHARCOAL)
        tube = Rect(16, 9, 60, 29, 8)
        if look.is_lit:
            canvas.fill(tube, palette.AMBER, palette.GLOWING["yellow"], 3)
        else:
            canvas.fill(tube, palette.BROWN, palette.CHARCOAL)
        canvas.fill(Rect(12, 38, 108, 54, 1), palette.CREAM, palette.CHARCOAL)
        for tick in range(21):
            x = 16 + 4.4 * tick
            canvas.fill(line((x, 53), (x, 48 if tick % 5 else 43), 0.8), palette.INK)
        needle = 16 + 0.88 * (look.frequency - 500)
        canvas.fill(line((needle, 38), (needle, 54), 2.2), palette.NAMED["red"])
        canvas.fill(_READOUT, palette.BLACK, palette.CHARCOAL)
        canvas.text(_READOUT.centre, f"3.{look.frequency} MHz", 16, palette.ORANGE, max_width=74)
        for part in (_LEFT, _RIGHT):
            canvas.fill(part.shape, palette.INK)
        paint_key(canvas, _TRANSMIT_KEY, "TX", 16)
