"""Simon Says."""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, diamond
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.simulator.module import POWERED_AT, DealPhase, Module, Move, Part, pressing
from gptnt_ray.simulator.streams import UnityRandom

_CENTRES = {"red": (33, 62), "blue": (60, 35), "green": (60, 89), "yellow": (87, 62)}
_REACH = 24
_FLASH_MS = 650
_LIT_MS = 400  # the rest is dark for a whole frame, so that two equal flashes can be told apart
_FIRST_PAUSE_MS = 4500
# The mod's timings, which hold from the first zoom on.
_PAUSE_MS = 1000
_AFTER_PRESS_MS = 5000


@dataclass(frozen=True)
class SimonLook:
    """The pad that is lit, if any."""

    lit: str | None


def pad_name(colour: str) -> str:
    """Name the pad of a colour."""
    return f"{colour} pad"


class Simon(Module[SimonLook]):
    """A growing sequence of flashes, to answer through a table of colours."""

    name = "Simon"
    deal_phase = DealPhase.AFTER_WIDGETS

    def deal(self, random: UnityRandom) -> None:
        self._flashes = [random.pick(self.host.rules.simon.colors) for _ in range(3 + random.below(3))]
        self._finished = 0
        self._entered = 0
        self._playback_at = POWERED_AT
        self._pause = _FIRST_PAUSE_MS

    def zoomed_into(self) -> None:
        self._pause = _PAUSE_MS
        self._restart_playback()

    def _restart_playback(self) -> None:
        self._entered = 0
        self._playback_at = self.host.now + _PAUSE_MS

    def _position(self) -> int:
        """How many presses of this stage stand. Playback wipes them."""
        return self._entered if self.host.now < self._playback_at else 0

    def _due(self) -> str:
        presses = self.host.rules.simon_presses(self.host.edgework, len(self.host.strikes))
        return pad_name(presses[self._flashes[self._position()]])

    def press(self, part: str) -> None:
        if self.is_solved:
            return
        if part != self._due():
            self.strike()
            self._restart_playback()
        elif self._position() == self._finished:
            self._finished += 1
            self.is_solved = self._finished == len(self._flashes)
            self._restart_playback()
        else:
            self._entered = self._position() + 1
            self._playback_at = self.host.now + _AFTER_PRESS_MS

    def right_moves(self) -> list[Move]:
        return [pressing(self._due())]

    def is_settled_by(self, seen: Edgework) -> bool:
        return bool(seen.serial)

    def fields(self) -> dict[str, Any]:
        return {"beepSequence": list(self._flashes), "solveProgress": self._finished}

    def look(self) -> SimonLook:
        if self.is_solved or self.host.now < self._playback_at:
            return SimonLook(None)
        shown = self._finished + 1
        flash, into = divmod((self.host.now - self._playback_at) % (shown * _FLASH_MS + self._pause), _FLASH_MS)
        return SimonLook(self._flashes[flash] if flash < shown and into < _LIT_MS else None)

    @staticmethod
    def parts(look: SimonLook) -> list[Part]:
        return [Part(pad_name(c), diamond(centre, _REACH), (palette.DIM[c],)) for c, centre in _CENTRES.items()]

    @staticmethod
    def paint(canvas: Canvas, look: SimonLook) -> None:
        canvas.fill(diamond((60, 62), 55), palette.INK)
        for colour, centre in _CENTRES.items():
            if colour == look.lit:
                canvas.fill(diamond(centre, _REACH), palette.GLOWING[colour], palette.WHITE, 2.5)
            else:
                canvas.fill(diamond(centre, _REACH), palette.DIM[colour])
