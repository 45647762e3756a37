"""What the simulator and the real game have in common: their calls, their state, and how a move is graded."""

from enum import StrEnum
from typing import Any, Literal, Protocol

from gptnt_ray.game.actions import KtaneGameplayInput, RelativeCoordinate
from gptnt_ray.game.observation import Observation, ObservationConfig
from gptnt_ray.game.seat import ErrorAction

BombState = dict[str, Any]
Outcome = Literal["solved", "timeout", "strikeout"]


def seconds_remaining(state: BombState) -> float:
    """Return the seconds on the timer, never below zero."""
    return max(0.0, float(state["timerModule"]["secondsRemaining"]))


def module_in_focus(state: BombState) -> dict[str, Any] | None:
    """Return the module that is zoomed into, if any. Only the simulator reports this of a needy module."""
    modules = (*state.get("modules", ()), *(state.get("needyStatuses") or ()))
    return next((module for module in modules if module.get("inFocus")), None)


def timer_rate(strikes: int) -> float:
    """Return the seconds that the timer loses in each second of game time."""
    return 1 + min(strikes, 4) / 4


def outcome_of(state: BombState) -> Outcome | None:
    """Return how the game ended, or None while it goes on."""
    if state["isSolved"]:
        return "solved"
    if not state["isDetonated"]:
        return None
    return "timeout" if seconds_remaining(state) == 0 else "strikeout"


class BombOutcome(StrEnum):
    """The outcomes that GPTNT reads from a bomb's last state. The first that applies is taken."""

    solved = "solved"
    timeout = "timeout"
    strikeout = "strikeout"
    detonated = "detonated"
    incomplete = "incomplete"


Grade = Literal["progress", "upkeep", "neutral", "strike"]
WAIT = "wait"
"""How a correct move begins when it is to let time pass."""


class Referee(Protocol):
    """What grades moves in a game whose rules we can read."""

    @property
    def advances(self) -> int:
        """How many correct moves have been made on modules. Handling the bomb is not one."""

    @property
    def upkeep(self) -> int:
        """How many correct moves have been made on needy modules. They bring no solution nearer."""

    @property
    def strikes(self) -> int:
        """How many strikes there are. One that a press has earned counts at once, even if the module gives it later."""

    def correct_moves(self) -> tuple[str, ...]:
        """List in plain words every move that now leads straight towards a solution, or serves a needy module."""

    def hit_by(self, point: RelativeCoordinate) -> str:
        """Name what a click would hit now: a part of the module in focus, or a module's slot. It is empty on a miss."""

    def edgework_seen(self) -> list[bool | None]:
        """Say for each module whether the edges shown so far settle its answer, or None if it needs no edgework."""


class GameError(Exception):
    """A failure of the game itself. It is never scored."""

    def __init__(self, message: str, action: ErrorAction = "restart") -> None:
        super().__init__(message)
        self.action = action


class Game(Protocol):
    """One mission in play. It starts paused, and any call may raise GameError."""

    @property
    def runs_by_itself(self) -> bool:
        """Whether time goes on passing between calls, from `run_until` to `pause`."""

    @property
    def seconds(self) -> float:
        """Game time since play began. Strikes speed up the countdown, not this."""

    @property
    def referee(self) -> Referee | None:
        """The referee, or None where we cannot read the rules, as in the real game."""

    async def state(self) -> BombState:
        """Return the bomb's true state."""

    async def observe(self, config: ObservationConfig) -> Observation:
        """Return what the Defuser sees now."""

    async def act(self, move: KtaneGameplayInput, hit: str | None = None) -> None:
        """Make a move, on `hit` if the referee has named it. Misses, pointless moves and late moves do nothing."""

    async def step(self) -> None:
        """Run for the mission's time step, and then until no module is moving."""

    async def run_until(self, seconds: float) -> None:
        """Let game time run on to `seconds`."""

    async def pause(self) -> None:
        """Stop game time."""


async def graded_move(game: Game, move: KtaneGameplayInput | None, hit: str | None = None) -> Grade | None:
    """Make the move, if there is one, and grade it by what it did. A game with no referee gives no grade."""
    referee = game.referee
    if move is None:
        return "neutral" if referee else None
    before = _tallies(referee) if referee else {}
    await game.act(move, hit)
    if referee is None:
        return None
    return next((grade for grade, count in _tallies(referee).items() if count > before[grade]), "neutral")


def _tallies(referee: Referee) -> dict[Grade, int]:
    """Count moves by grade. A move is given the first grade whose count it raises."""
    return {"strike": referee.strikes, "progress": referee.advances, "upkeep": referee.upkeep}
