"""The base classes of module types, and the keys, lamps and wires that several of them paint."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Point, Polygon, Rect, Shape, Stroke
from gptnt_ray.drawing.palette import Colour
from gptnt_ray.game.game import timer_rate
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.needy import REST_MS, ROUND_MS, WAKE_CHANCES
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.streams import UnityRandom

_PER_SECOND = 4000  # quarter-milliseconds, in which every rate is whole


class Countdown:
    """The bomb's timer, which runs faster with each strike."""

    def __init__(self, seconds: int) -> None:
        self._full = self._left = seconds * _PER_SECOND

    @property
    def seconds(self) -> float:
        return self._left / _PER_SECOND

    @property
    def text(self) -> str:
        whole, part = divmod(self._left, _PER_SECOND)
        if whole >= 60:
            return f"{whole // 60:02}:{whole % 60:02}"
        return f"{whole:02}.{part * 100 // _PER_SECOND:02}"

    def time_to_lose(self, seconds: int, strikes: int) -> int:
        """Return the milliseconds until the timer is `seconds` below its start."""
        return max(0, -((self._full - self._left - seconds * _PER_SECOND) // _rate(strikes)))

    def run(self, milliseconds: int, strikes: int) -> int:
        """Count down, and return the time that passed before reaching zero, or all of it."""
        rate = _rate(strikes)
        milliseconds = min(milliseconds, -(-self._left // rate))
        self._left = max(0, self._left - milliseconds * rate)
        return milliseconds


def _rate(strikes: int) -> int:
    return round(timer_rate(strikes) * _PER_SECOND / 1000)


LookT = TypeVar("LookT", bound=Hashable)

PLATE: Point = (120, 120)
"""A module's extent, in the units that it paints in."""
WHOLE_PLATE = Rect(1, 1, 119, 119, 4)
POWERED_AT = -2000
"""Modules come on two seconds before the countdown starts."""


class DealPhase(Enum):
    """When a module is dealt. The order decides which random draws it gets."""

    BEFORE_WIDGETS = auto()
    AFTER_WIDGETS = auto()
    AT_LIGHTS_ON = auto()
    LAST = auto()


@dataclass(frozen=True)
class Part:
    """Something clickable. Where colour is part of the puzzle, its mark takes `colours`."""

    name: str
    shape: Shape
    colours: tuple[Colour, ...] = ()


class Move(NamedTuple):
    """A correct move in words, and the part to press unless the move is to wait or to let go."""

    words: str
    part: str | None = None


def pressing(part: str, verb: str = "press") -> Move:
    """Build the move that presses `part`."""
    return Move(f"{verb} the {part}", part)


class Host(Protocol):
    """What a module may know of its bomb. Times are milliseconds of game time."""

    mission: KtaneMissionSpec
    rules: RuleSet
    random: UnityRandom
    edgework: Edgework
    countdown: Countdown
    strikes: list[str]
    now: int

    @property
    def is_over(self) -> bool: ...


class Module(ABC, Generic[LookT]):
    """The base class of a module type: it deals a puzzle, judges presses and paints itself."""

    name: ClassVar[str]
    deal_phase: ClassVar[DealPhase] = DealPhase.LAST
    needs_timer_in_view: ClassVar[bool] = False
    can_be_held: ClassVar[bool] = False

    def __init__(self, host: Host) -> None:
        self.host = host
        self.is_solved = False
        self.struck_at: int | None = None
        self.moving_until = POWERED_AT
        self.deal(host.random)

    @property
    def is_moving(self) -> bool:
        """Whether an animation is still running."""
        return self.host.now < self.moving_until

    def strike(self) -> None:
        """Give the bomb a strike."""
        self.struck_at = self.host.now
        self.host.strikes.append(self.name)

    def judge(self, is_right: bool) -> None:
        """Solve the module if `is_right`, and strike if not."""
        if is_right:
            self.is_solved = True
        else:
            self.strike()

    @abstractmethod
    def deal(self, random: UnityRandom) -> None:
        """Set the puzzle up, with the game's own draws in the game's own order."""

    @abstractmethod
    def press(self, part: str) -> None:
        """Take a press on one of its parts."""

    def release(self) -> None:
        """Take the end of a press, if the module can be held."""

    def zoomed_into(self) -> None:
        """React to being zoomed into."""

    @abstractmethod
    def right_moves(self) -> list[Move]:
        """List every move that leads straight towards the solution, while the module is unsolved and at rest."""

    def is_right(self, part: str) -> bool:
        """Say whether pressing `part` now is a correct move."""
        return any(move.part == part for move in self.right_moves())

    def make_right_move(self) -> None:
        """Take one step towards the solution, for the `magic` action."""
        if part := self.right_moves()[0].part:
            self.press(part)

    def is_settled_by(self, seen: Edgework) -> bool:
        """Say whether this much of the edgework leaves only one answer."""
        return True

    @abstractmethod
    def fields(self) -> dict[str, Any]:
        """Return this module's own keys in the mod's state."""

    @abstractmethod
    def look(self) -> LookT:
        """Return all that can be seen now, and nothing else. Pictures are painted from this alone."""

    @staticmethod
    @abstractmethod
    def parts(look: LookT) -> list[Part]:
        """List what can be clicked when zoomed in, in the order of the game's mask."""

    @staticmethod
    @abstractmethod
    def paint(canvas: Canvas, look: LookT) -> None:
        """Paint the module on its plate."""


_WIRE_POINTS = 40
_GAP_POINTS = 9


def paint_key(canvas: Canvas, key: Rect, label: str, size: float) -> None:
    """Paint a key with a label."""
    canvas.fill(key, palette.TAN, palette.CHARCOAL, 0.8)
    canvas.text(key.centre, label, size, palette.INK, max_width=key.width - 2)


def paint_stage_lamps(canvas: Canvas, column: Rect, lit: int, stages: int) -> None:
    """Paint a column of lamps, lit from the bottom."""
    canvas.fill(column, palette.INK)
    pitch = column.height / stages
    for stage in range(stages):
        centre = (column.centre[0], column.bottom - pitch * (stage + 0.5))
        colour = palette.LAMP_GREEN if stage < lit else palette.CHARCOAL
        canvas.fill(Rect.around(centre, column.width - 4, pitch - 4, 1), colour)


def wire(start: Point, end: Point, width: float, *, is_cut: bool, wave: float = 0, cut_at: float = 0.5) -> Stroke:
    """Build a wire that sways by `wave` to each side, with a gap at `cut_at` of its length once it is cut."""
    x, y = start
    length = math.dist(start, end)
    along = ((end[0] - x) / length, (end[1] - y) / length)
    points = []
    for step in range(_WIRE_POINTS + 1):
        share = step / _WIRE_POINTS
        ahead, aside = share * length, wave * math.sin(2 * math.pi * share)
        points.append((x + ahead * along[0] - aside * along[1], y + ahead * along[1] + aside * along[0]))
    gap = round(cut_at * _WIRE_POINTS) - _GAP_POINTS // 2
    paths = (points[:gap], points[gap + _GAP_POINTS :]) if is_cut else (points,)
    return Stroke(tuple(tuple(path) for path in paths), width)


_COUNTDOWN_SCREEN = Rect(42, 5, 78, 28, 2)


@dataclass(frozen=True)
class NeedyLook:
    """What every needy module shows: its countdown, or None while that is dark."""

    seconds: int | None


NeedyLookT = TypeVar("NeedyLookT", bound=NeedyLook)


class NeedyModule(Module[NeedyLookT]):
    """A module that is never solved, and needs care in rounds. Its timings are UNVERIFIED: see `rules.needy`."""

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
        """Whether its own timer is running."""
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
        """Make the change that `next_due` announced."""
        if self.is_awake:
            self.run_out()
        else:
            self._has_woken = True
            self._wakes_at = None
            self.ends_at = self.host.now + ROUND_MS[self.name]
            self.begin_round()

    def disturb(self, delay: int) -> None:
        """React to a solve or a strike elsewhere, which may wake the module early."""
        if not self._has_woken and self._wakes_at is None and self.random.fraction() <= self._wake_chances.pop(0):
            self._wakes_at = self.host.now + delay

    def rest(self) -> None:
        """End the round, and draw when the next begins."""
        shortest, longest = REST_MS
        self.ends_at = None
        self._wakes_at = self.host.now + shortest + self.random.below(longest - shortest + 1)

    @abstractmethod
    def begin_round(self) -> None:
        """Set up the round that has just begun."""

    @abstractmethod
    def run_out(self) -> None:
        """React to the countdown reaching zero."""

    @abstractmethod
    def right_moves(self) -> list[Move]:
        """List the moves that it needs now, if any."""

    @abstractmethod
    def make_right_move(self) -> None:
        """Give it all that it needs at once, for the `magic` action. It is awake."""


def paint_countdown(canvas: Canvas, look: NeedyLook) -> None:
    """Paint a needy module's countdown between its warning stripes."""
    for left in (5, 82):
        canvas.fill(Rect(left, 9, left + 33, 24), palette.NAMED["yellow"], palette.INK, 0.8)
        for x in range(left, left + 33, 11):
            canvas.fill(Polygon(((x + 6, 9), (x + 11, 9), (x + 5, 24), (x, 24))), palette.INK)
    canvas.fill(_COUNTDOWN_SCREEN, palette.BLACK, palette.CHARCOAL, 1.5)
    canvas.text(_COUNTDOWN_SCREEN.centre, "" if look.seconds is None else f"{look.seconds:02}", 23, palette.LAMP_RED)
