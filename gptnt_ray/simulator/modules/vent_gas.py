"""The needy Gas Vent."""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Rect
from gptnt_ray.game.game import WAIT
from gptnt_ray.rules.needy import VENT_ANSWERS, VENT_CHANCE, VENT_KEY_MS, VENT_WARNING_MS, VentPrompt
from gptnt_ray.simulator.module import Move, NeedyLook, NeedyModule, Part, paint_countdown, paint_key, pressing
from gptnt_ray.simulator.streams import UnityRandom

_SCREEN = Rect(9, 36, 111, 80, 3)
_KEYS = {"Y": Rect(20, 88, 54, 113, 2), "N": Rect(66, 88, 100, 113, 2)}
_WARNING = ("PRESSURE", "TOO HIGH")


@dataclass(frozen=True)
class VentLook(NeedyLook):
    """The countdown and the screen: a question, a question over the key that was pressed, or a warning."""

    lines: tuple[str, ...]


def key_name(key: str) -> str:
    """Name the Y or the N key."""
    return f"{key} key"


class NeedyVentGas(NeedyModule[VentLook]):
    """A question to answer with Y or N before the countdown ends."""

    name = "NeedyVentGas"

    def deal(self, random: UnityRandom) -> None:
        self._prompt: VentPrompt = "Vent"
        self._typed: str | None = None
        self._busy_until = 0

    def begin_round(self) -> None:
        self._prompt = "Vent" if self.random.fraction() < VENT_CHANCE else "Detonate"

    @property
    def _is_busy(self) -> bool:
        return self.host.now < self._busy_until

    @property
    def is_about_to_strike(self) -> bool:
        return (self._prompt, self._typed) == ("Detonate", "Y")

    @property
    def next_due(self) -> int | None:
        return min(self._busy_until, self.ends_at) if self._typed and self.ends_at else super().next_due

    def press(self, part: str) -> None:
        if self.is_awake and not self._is_busy:
            self._typed = next(key for key in _KEYS if key_name(key) == part)
            self._busy_until = self.host.now + VENT_KEY_MS[self._typed]

    def come_due(self) -> None:
        if self._typed is None or self._is_busy:
            super().come_due()
        elif self._typed == VENT_ANSWERS[self._prompt]:
            self.rest()
        elif self.is_about_to_strike:
            self.run_out()
        else:
            self._typed, self._busy_until = None, self.host.now + VENT_WARNING_MS

    def run_out(self) -> None:
        self.strike()
        self.rest()

    def rest(self) -> None:
        self._typed, self._busy_until = None, 0
        super().rest()

    def right_moves(self) -> list[Move]:
        if not self.is_awake or self._typed == "Y" or self._typed == VENT_ANSWERS[self._prompt]:
            return []
        if self._is_busy:
            return [Move(f"{WAIT} for the question to come back")]
        return [pressing(key_name(VENT_ANSWERS[self._prompt]))]

    def make_right_move(self) -> None:
        self.rest()

    def fields(self) -> dict[str, Any]:
        return {"message": self._prompt if self.is_awake else None, "timer": self.seconds_left or 0}

    def look(self) -> VentLook:
        if not self.is_awake:
            return VentLook(None, ())
        question = f"{self._prompt.upper()}?"
        if self._typed:
            return VentLook(self.seconds_left, (question, self._typed))
        return VentLook(self.seconds_left, _WARNING if self._is_busy else (question,))

    @staticmethod
    def parts(look: VentLook) -> list[Part]:
        return [Part(key_name(key), shape) for key, shape in _KEYS.items()]

    @staticmethod
    def paint(canvas: Canvas, look: VentLook) -> None:
        paint_countdown(canvas, look)
        canvas.fill(_SCREEN, palette.FOREST, palette.INK, 2)
        x, y = _SCREEN.centre
        for row, words in enumerate(look.lines):
            canvas.text((x, y + 19 * row - 9.5 * (len(look.lines) - 1)), words, 17, palette.WHITE, max_width=96)
        for key, shape in _KEYS.items():
            paint_key(canvas, shape, key, 21)
