"""What the needy modules share: they are never solved, and ask for care in rounds.

When they wake, and for how long, is UNVERIFIED on the game. The figures are in `rules.needy`.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TypeVar

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas
from gptnt_ray.drawing.shapes import Polygon, Rect
from gptnt_ray.rules.needy import REST_MS, ROUND_MS, WAKE_CHANCES
from gptnt_ray.simulator.module import Host, Module, Move
from gptnt_ray.simulator.streams import UnityRandom

_SCREEN = Rect(42, 5, 78, 28, 2)


@dataclass(frozen=True)
class NeedyLook:
    seconds: int | None
    """None while its countdown is dark."""


NeedyLookT = TypeVar("NeedyLookT", bound=NeedyLook)


class NeedyModule(Module[NeedyLookT]):
    def __init__(self, host: Host) -> None:
        # A stream of its own, so that play on the other modules does not move its draws.
        self.random = UnityRandom(host.random.draw())
        self.ends_at: int | None = None
        self._wakes_at: int | None = None
        self._has_woken = False
        self._wake_chances = list(WAKE_CHANCES)
        super().__init__(host)

    @property
    def is_awake(self) -> bool:
        return self.ends_at is not None

    @property
    def seconds_left(self) -> int | None:
        return None if self.ends_at is None else -((self.host.now - self.ends_at) // 1000)

    @property
    def needs_care(self) -> bool:
        """Whether it is worth leaving another module for."""
        return any(move.part for move in self.right_moves())

    @property
    def is_about_to_strike(self) -> bool:
        """Whether a wrong press has been made, and has yet to register."""
        return False

    @property
    def next_due(self) -> int | None:
        """When it next changes by itself."""
        if self._has_woken:
            return self.ends_at or self._wakes_at
        host = self.host
        on_time = host.now + host.countdown.time_to_lose(host.mission.needy_time, len(host.strikes))
        return min(on_time, self._wakes_at or on_time)

    def come_due(self) -> None:
        if self.is_awake:
            self.run_out()
        else:
            self._has_woken, self._wakes_at, self.ends_at = True, None, self.host.now + ROUND_MS[self.name]
            self.begin_round()

    def disturb(self, delay: int) -> None:
        """A solve or a strike elsewhere, which may wake it early."""
        if not self._has_woken and self._wakes_at is None and self.random.fraction() <= self._wake_chances.pop(0):
            self._wakes_at = self.host.now + delay

    def rest(self) -> None:
        shortest, longest = REST_MS
        self.ends_at, self._wakes_at = None, self.host.now + shortest + self.random.below(longest - shortest + 1)

    @abstractmethod
    def begin_round(self) -> None: ...

    @abstractmethod
    def run_out(self) -> None:
        """Its countdown has reached zero."""

    @abstractmethod
    def right_moves(self) -> list[Move]:
        """Empty while it needs nothing."""

    @abstractmethod
    def make_right_move(self) -> None:
        """Give it all that it needs at once, for the `magic` action. It is awake."""


def paint_countdown(canvas: Canvas, look: NeedyLook) -> None:
    for left in (5, 82):
        canvas.fill(Rect(left, 9, left + 33, 24), palette.NAMED["yellow"], palette.INK, 0.8)
        for x in range(left, left + 33, 11):
            canvas.fill(Polygon(((x + 6, 9), (x + 11, 9), (x + 5, 24), (x, 24))), palette.INK)
    canvas.fill(_SCREEN, palette.BLACK, palette.CHARCOAL, 1.5)
    canvas.text(_SCREEN.centre, "" if look.seconds is None else f"{look.seconds:02}", 23, palette.LAMP_RED)
