"""What the simulator and the real game have in common, and how a move is graded."""

from typing import Literal, Protocol

from gptnt_ray.game.inputs import KtaneGameplayInput
from gptnt_ray.game.observation import Observation, ObservationConfig
from gptnt_ray.game.seat import ErrorAction
from gptnt_ray.game.state import BombState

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

    def edgework_seen(self) -> list[bool | None]:
        """Say for each module whether the edges shown so far settle its answer, or None if it needs no edgework."""


class GameError(Exception):
    """A failure of the game itself. It is never scored."""

    def __init__(self, message: str, action: ErrorAction = "replay") -> None:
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

    async def act(self, move: KtaneGameplayInput) -> None:
        """Make a move. Misses, pointless moves and moves after the end do nothing."""

    async def step(self) -> None:
        """Run for the mission's time step, and then until no module is moving."""

    async def run_until(self, seconds: float) -> None:
        """Let game time run on to `seconds`."""

    async def pause(self) -> None:
        """Stop game time."""


async def graded_move(game: Game, move: KtaneGameplayInput | None) -> Grade | None:
    """Make the move, if there is one, and grade it by what it did. A game with no referee gives no grade."""
    referee = game.referee
    before = _tallies(referee) if referee else {}
    if move is not None:
        await game.act(move)
    if referee is None:
        return None
    return next((grade for grade, count in _tallies(referee).items() if count > before[grade]), "neutral")


def _tallies(referee: Referee) -> dict[Grade, int]:
    """Count moves by grade. A move is given the first grade whose count it raises."""
    return {"strike": referee.strikes, "progress": referee.advances, "upkeep": referee.upkeep}
