from typing import Protocol

from gptnt_ray.game.inputs import KtaneGameplayInput
from gptnt_ray.game.observation import Observation, Sight
from gptnt_ray.game.state import BombState


class Game(Protocol):
    """One mission in play. Time passes only through `step` and `run_until`."""

    @property
    def seconds(self) -> float:
        """Game time since play began. Strikes speed up the countdown, not this."""

    async def state(self) -> BombState: ...

    async def observe(self, sight: Sight) -> Observation: ...

    async def act(self, move: KtaneGameplayInput) -> None:
        """Misses, pointless moves and moves after the end do nothing."""

    async def step(self) -> None:
        """Run for the mission's time step, and then until no module is moving."""

    async def run_until(self, seconds: float) -> None: ...
