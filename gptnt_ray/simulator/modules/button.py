"""The Button."""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Circle, Rect
from gptnt_ray.game.game import WAIT
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.simulator.module import DealPhase, Module, Move, Part, pressing
from gptnt_ray.simulator.streams import UnityRandom

_DEALT_WORDS = ("Press", "Hold", "Abort", "Detonate")
_HOLD_MS = 500
_BUTTON = Circle((49, 62), 39)
_STRIP = Rect(100, 42, 113, 110, 2)


@dataclass(frozen=True)
class ButtonLook:
    """The button's colour and word, and the strip's colour while it is lit."""

    color: str
    word: str
    strip: str | None


class BigButton(Module[ButtonLook]):
    """A button to tap, or to hold and release at the right moment of the timer."""

    name = "BigButton"
    deal_phase = DealPhase.AFTER_WIDGETS
    needs_timer_in_view = True
    can_be_held = True

    def deal(self, random: UnityRandom) -> None:
        self._rules = self.host.rules.button
        self._word = random.pick(_DEALT_WORDS)
        self._color = random.pick(self._rules.colors)
        self._action = self._rules.action_for(self._color, self._word, self.host.edgework)
        self._tap_moment = self._rules.tap_moment(self._action)
        self._pressed_at: int | None = None
        self._next_strip = ""

    @property
    def _strip(self) -> str | None:
        is_held = self._pressed_at is not None and self.host.now - self._pressed_at >= _HOLD_MS
        return self._next_strip if is_held else None

    def press(self, part: str) -> None:
        if self._pressed_at is None:
            self._pressed_at = self.host.now
            self._next_strip = self.host.random.pick(self._rules.colors)

    def release(self) -> None:
        if self._pressed_at is not None:
            self.judge(self._is_time_to_release())
            self._pressed_at = None

    def _is_time_to_release(self) -> bool:
        strip, timer = self._strip, self.host.countdown.text
        if self._action == "hold":
            return strip is not None and self._rules.release_when[strip].holds(timer)
        return strip is None and (self._tap_moment is None or self._tap_moment.holds(timer))

    def is_right(self, part: str) -> bool:
        """Count only a hold as right from its start, since a tap is judged when it ends."""
        return self._action == "hold" and self._pressed_at is None

    def right_moves(self) -> list[Move]:
        action, timer = self._action, self.host.countdown.text
        if self._pressed_at is None:
            if self._tap_moment and not self._tap_moment.holds(timer):
                return [Move(f"{WAIT}, and tap the button when {self._tap_moment.phrase()}")]
            return [pressing("button", "hold" if action == "hold" else "tap")]
        if self._is_time_to_release():
            return [Move("release the button")]
        if action != "hold":
            return [Move("release the button and take the strike: it had to be tapped")]
        if self._strip is None:
            return [Move(f"{WAIT} for the strip to light")]
        return [Move(f"{WAIT}, and release the button when {self._rules.release_when[self._strip].phrase()}")]

    def is_settled_by(self, seen: Edgework) -> bool:
        return len(self._rules.possible_actions(self._color, self._word, seen)) == 1

    def make_right_move(self) -> None:
        self._pressed_at = None
        self.is_solved = True  # as in the mod, magic overrides the rules rather than wait for a moment

    def fields(self) -> dict[str, Any]:
        strip = self._strip
        return {"buttonColor": self._color, "buttonWord": self._word, "isHeld": strip is not None, "stripColor": strip}

    def look(self) -> ButtonLook:
        return ButtonLook(self._color, self._word.upper(), self._strip)

    @staticmethod
    def parts(look: ButtonLook) -> list[Part]:
        return [Part("button", _BUTTON, (palette.NAMED[look.color],))]

    @staticmethod
    def paint(canvas: Canvas, look: ButtonLook) -> None:
        canvas.fill(Rect(5, 18, 93, 106, 4), palette.PLATE, palette.STEEL)
        canvas.fill(Rect(14, 11, 84, 17, 2), palette.STEEL)  # the hinge of the clear lid
        canvas.fill(_BUTTON, palette.CHARCOAL, palette.CHARCOAL, 2)
        canvas.fill(Circle(_BUTTON.centre, _BUTTON.radius - (3 if look.strip else 0)), palette.NAMED[look.color])
        ink = palette.BLACK if look.color in ("white", "yellow") else palette.WHITE
        canvas.text(_BUTTON.centre, look.word, 16, ink, max_width=68)
        canvas.fill(_STRIP, palette.NAMED[look.strip or "black"], palette.CHARCOAL, 1.5)
