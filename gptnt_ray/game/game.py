from typing import Protocol

from gptnt_ray.game.inputs import KtaneGameplayInput
from gptnt_ray.game.observation import Observation, Sight
from gptnt_ray.game.referee import Referee
from gptnt_ray.game.seat import Remedy
from gptnt_ray.game.state import BombState


class GameError(Exception):
    """The game itself failed. It is never scored."""

    def __init__(self, message: str, remedy: Remedy = "replay") -> None:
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

    async def observe(self, sight: Sight) -> Observation: ...

    async def act(self, move: KtaneGameplayInput) -> None:
        """Misses, pointless moves and moves after the end do nothing."""

    async def step(self) -> None:
        """Run for the mission's time step, and then until no module is moving."""

    async def run_until(self, seconds: float) -> None: ...

    async def pause(self) -> None: ...
