"""The needy Capacitor."""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Rect, line
from gptnt_ray.game.game import WAIT
from gptnt_ray.rules.needy import CAPACITOR_GAIN, ROUND_MS
from gptnt_ray.simulator.module import Move, NeedyLook, NeedyModule, Part, paint_countdown, pressing
from gptnt_ray.simulator.streams import UnityRandom

FULL_SECONDS = ROUND_MS["NeedyCapacitor"] // 1000
LEVER = "lever"
_GAUGE = Rect(17, 38, 45, 112, 2)
_HOUSING = Rect(66, 37, 108, 113, 3)


@dataclass(frozen=True)
class CapacitorLook(NeedyLook):
    """The countdown, the lever, and whether the capacitor has burnt out."""

    is_held: bool
    is_burnt_out: bool


class NeedyCapacitor(NeedyModule[CapacitorLook]):
    """A countdown that never rests, and is won back by holding a lever."""

    name = "NeedyCapacitor"
    can_be_held = True

    def deal(self, random: UnityRandom) -> None:
        self._held_since: int | None = None
        self._is_burnt_out = False

    def begin_round(self) -> None:
        if self._held_since is not None:
            self._held_since = self.host.now

    def run_out(self) -> None:
        self.strike()
        self.ends_at = None
        self._is_burnt_out = True

    @property
    def _milliseconds_left(self) -> int:
        if self.ends_at is None or self._held_since is None:
            return (self.ends_at or self.host.now) - self.host.now
        won = round((self.host.now - self._held_since) * CAPACITOR_GAIN)
        return min(ROUND_MS[self.name], self.ends_at - self._held_since + won)

    @property
    def seconds_left(self) -> int | None:
        return -(-self._milliseconds_left // 1000) if self.is_awake else None

    @property
    def next_due(self) -> int | None:
        return None if self.is_awake and self._held_since is not None else super().next_due

    @property
    def needs_care(self) -> bool:
        return self.is_awake and self._milliseconds_left < ROUND_MS[self.name] / 2

    def press(self, part: str) -> None:
        if self._held_since is None:
            self._held_since = self.host.now

    def release(self) -> None:
        if self.is_awake:
            self.ends_at = self.host.now + self._milliseconds_left
        self._held_since = None

    def right_moves(self) -> list[Move]:
        if self._held_since is None:
            return [pressing(LEVER, "hold")] if self.needs_care else []
        if self.seconds_left in (None, FULL_SECONDS):
            return [Move(f"release the {LEVER}")]
        return [Move(f"{WAIT}, and release the {LEVER} when the countdown is full")]

    def is_right(self, part: str) -> bool:
        """Count every hold as right, since it is never wrong to hold the lever early."""
        return self.is_awake and self._held_since is None

    def make_right_move(self) -> None:
        self.ends_at = self.host.now + ROUND_MS[self.name]

    def fields(self) -> dict[str, Any]:
        return {"secondsUntilDischarge": self.seconds_left or 0}

    def look(self) -> CapacitorLook:
        return CapacitorLook(self.seconds_left, self._held_since is not None, self._is_burnt_out)

    @staticmethod
    def parts(look: CapacitorLook) -> list[Part]:
        return [Part(LEVER, _HOUSING)]

    @staticmethod
    def paint(canvas: Canvas, look: CapacitorLook) -> None:
        paint_countdown(canvas, look)
        canvas.fill(_GAUGE, palette.BROWN if look.is_burnt_out else palette.INK, palette.STEEL, 2)
        if look.seconds is not None and look.seconds < FULL_SECONDS:
            top = _GAUGE.top + _GAUGE.height * look.seconds / FULL_SECONDS
            canvas.fill(Rect(_GAUGE.left, top, _GAUGE.right, _GAUGE.bottom), palette.ORANGE)
        if look.is_burnt_out:
            for lean in (9, -9):
                canvas.fill(line((31 - lean, 55), (31 + lean, 95), 4), palette.BLACK)
        for step in range(1, 5):
            y = _GAUGE.top + _GAUGE.height * step / 5
            canvas.fill(line((_GAUGE.left, y), (_GAUGE.left + 7, y), 1.2), palette.STEEL)
        x, pivot = _HOUSING.centre
        grip = 101 if look.is_held else 49
        canvas.fill(_HOUSING, palette.PLATE_EDGE, palette.CHARCOAL)
        canvas.fill(Rect.around((x, pivot), 11, 62, 4), palette.INK)
        canvas.fill(line((x, pivot), (x, grip), 6), palette.STEEL)
        canvas.fill(Rect.around((x, grip), 34, 13, 5), palette.NAMED["red"], palette.INK)
