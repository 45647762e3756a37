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
    @property
    def advances(self) -> int:
        """How many correct moves have been made on modules. Handling the bomb is not one."""

    @property
    def upkeep(self) -> int:
        """How many correct moves have been made on needy modules. They bring no solution nearer."""

    @property
    def strikes(self) -> int:
        """Those that a press has earned count at once, even if the module takes a moment to give them."""

    def correct_moves(self) -> tuple[str, ...]:
        """Every move that leads straight towards a solution now, or to a needy module's care, in plain words."""

    def edgework_seen(self) -> list[bool | None]:
        """For each module, whether the edges shown so far settle its answer. None if it needs no edgework."""


class GameError(Exception):
    """The game itself failed. It is never scored."""

    def __init__(self, message: str, remedy: ErrorAction = "replay") -> None:
        super().__init__(message)
        self.remedy = remedy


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
        """None where the rules are out of our sight, as in the real game."""

    async def state(self) -> BombState: ...

    async def observe(self, config: ObservationConfig) -> Observation: ...

    async def act(self, move: KtaneGameplayInput) -> None:
        """Misses, pointless moves and moves after the end do nothing."""

    async def step(self) -> None:
        """Run for the mission's time step, and then until no module is moving."""

    async def run_until(self, seconds: float) -> None: ...

    async def pause(self) -> None: ...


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
    """A move is given the first grade whose count it raises."""
    return {"strike": referee.strikes, "progress": referee.advances, "upkeep": referee.upkeep}
