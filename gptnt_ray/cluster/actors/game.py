"""The actor that runs games and draws their pictures. It loads neither pydantic-ai nor Polars."""

import asyncio
import os
import re
from collections.abc import Sequence
from typing import Any, cast

from ray.exceptions import RayActorError, RayError, RayTaskError

from gptnt_ray.config.secrets import hide
from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.journal import EpisodeResult, HookEvent
from gptnt_ray.episode.spec import EpisodeSpec, Seat
from gptnt_ray.game.game import Outcome
from gptnt_ray.game.seat import PlayerRole, Reply, SeatError, Turn
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.simulator.pictures import paint_ahead
from gptnt_ray.system.process import freeze_heap

ActorHandle = Any
_STYLING = re.compile(r"\x1b\[[0-9;]*m")


class WatchedActor:
    """The calls by which the driver learns that an actor has died."""

    async def process_id(self) -> int:
        """Answer at once."""
        return os.getpid()

    async def live(self) -> None:
        """Never return, so that the call fails when the actor dies."""
        await asyncio.Event().wait()


class GameActor(WatchedActor):
    """Runs the episodes of one or more rooms."""

    def __init__(self, settings: GameSettings, display: int | None) -> None:
        self._settings, self._display = settings, display
        freeze_heap()

    async def play(self, spec: EpisodeSpec, episode_id: str, players: dict[PlayerRole, ActorHandle]) -> EpisodeResult:
        """Play one game. The driver frees the seats afterwards, since this actor may not live to."""

        async def open_seat(role: PlayerRole) -> Seat:
            seat = _RemoteSeat(players[role], episode_id, role)
            await seat.call("sit", spec.seats[role])
            return seat

        if spec.own_modules:
            from gptnt_ray.players.module_types import add_packed_module_types  # it loads the players' libraries

            add_packed_module_types(spec.own_modules)
        if self._settings.backend != "simulator":
            from gptnt_ray.ktane.launcher import real_game  # its HTTP client would slow every simulator's start

            return await run_episode(spec, open_seat, real_game(self._settings, spec.mission, self._display))
        defuser = spec.seats["defuser"]
        if defuser.is_timed and defuser.observation.with_frames:
            paint_ahead((defuser.observation.dimensions.width, defuser.observation.dimensions.height))
        return await run_episode(spec, open_seat)


class _RemoteSeat(Seat):
    """A seat in a PlayerActor or a HumanActor."""

    def __init__(self, player: ActorHandle, episode_id: str, role: PlayerRole) -> None:
        self._player, self._id = player, (episode_id, role)

    async def take_turn(self, turn: Turn) -> Reply:
        return cast(Reply, await self.call("ask", "take_turn", turn))

    async def reflect(self, outcome: Outcome) -> Reply:
        return cast(Reply, await self.call("ask", "reflect", outcome))

    async def notify(self, events: Sequence[HookEvent]) -> None:
        await self.call("ask", "notify", events)

    async def admit(self, wait: bool) -> bool:
        return bool(await self.call("ask", "admit", wait))

    async def call(self, method: str, *arguments: object) -> Any:
        try:
            answer = await getattr(self._player, method).remote(self._id, *arguments)
        except RayError as error:
            raise SeatError(describe(error), "restart") from None
        if isinstance(answer, SeatError):
            raise answer
        return answer


def describe(error: RayError) -> str:
    """Say in a sentence why a call to an actor failed."""
    text = hide(_STYLING.sub("", str(error)))
    if getattr(error, "actor_init_failed", False):
        return f"an actor could not start: {text.strip().splitlines()[-1]}"
    if isinstance(error, RayTaskError) and not isinstance(error.cause, RayActorError):
        return f"the harness failed: {text}"
    return f"an actor was lost ({type(error).__name__})."
