"""Runs games beside their pictures. It loads neither pydantic-ai nor Polars."""

import asyncio
import os
import re
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from types import NoneType
from typing import Any, TypeVar

from ray.exceptions import RayActorError, RayError, RayTaskError

from gptnt_ray.cluster.batch import EpisodeSpec, SeatSpec, learn_modules
from gptnt_ray.config.secrets import hide
from gptnt_ray.episode.episode import play
from gptnt_ray.episode.journal import EpisodeResult, Event, Failure
from gptnt_ray.game.game import Game, GameError
from gptnt_ray.game.seat import PlayerRole, Reply, SeatError, Turn
from gptnt_ray.game.state import Outcome
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.simulator.pictures import paint_ahead
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.system.process import freeze_heap

T = TypeVar("T")
ActorHandle = Any
_STYLING = re.compile(r"\x1b\[[0-9;]*m")


class GameActor:
    def __init__(self, settings: GameSettings, display: int | None) -> None:
        self._settings = settings
        self._display = display
        freeze_heap()

    async def process_id(self) -> int:
        return os.getpid()

    async def live(self) -> None:
        await asyncio.Event().wait()

    async def play(self, order: EpisodeSpec, play_id: str, players: Mapping[PlayerRole, ActorHandle]) -> EpisodeResult:
        """The driver frees the seats afterwards, since this actor may not live to."""
        learn_modules(order)
        defuser = order.seats["defuser"]
        if defuser.is_timed and defuser.sight.with_frames and self._settings.backend == "simulator":
            paint_ahead((defuser.sight.dimensions.width, defuser.sight.dimensions.height))
        seats = {role: _RemoteSeat(players[role], seat_id(play_id, role)) for role in order.seats}
        for role, seat in seats.items():
            try:
                await seat.sit(play_id, order.seats[role])
            except SeatError as fault:
                return EpisodeResult(failure=Failure(message=fault.message, remedy=fault.remedy, role=role))
        try:
            async with self._game(order) as game:
                match = order.match(game, seats, {role: seat.admit for role, seat in seats.items()})
                return await play(match, order.clock, order.latency)
        except GameError as error:
            return EpisodeResult(failure=Failure(message=str(error), remedy=error.remedy))

    def _game(self, order: EpisodeSpec) -> AbstractAsyncContextManager[Game]:
        if self._settings.backend == "simulator":
            return nullcontext(Simulator(order.mission, order.rules))
        from gptnt_ray.ktane.launcher import real_game  # its HTTP client would slow every simulator's start

        return real_game(self._settings, order.mission, self._display)


def seat_id(play_id: str, role: PlayerRole) -> str:
    return f"{play_id}/{role}"


class _RemoteSeat:
    def __init__(self, player: ActorHandle, seat_id: str) -> None:
        self._player = player
        self._id = seat_id

    async def sit(self, play_id: str, order: SeatSpec) -> None:
        await _answer(self._player.sit.remote(self._id, play_id, order), NoneType)

    async def admit(self, wait: bool) -> bool:
        return await _answer(self._player.admit.remote(self._id, wait), bool)

    async def take_turn(self, turn: Turn) -> Reply:
        return await _answer(self._player.take_turn.remote(self._id, turn), Reply)

    async def notice(self, events: Sequence[Event]) -> None:
        await _answer(self._player.notice.remote(self._id, events), NoneType)

    async def reflect(self, outcome: Outcome) -> Reply:
        return await _answer(self._player.reflect.remote(self._id, outcome), Reply)


async def _answer(call: Awaitable[object], expected: type[T]) -> T:
    try:
        answer = await call
    except RayError as error:
        raise SeatError(describe(error), "replay") from None
    if isinstance(answer, SeatError):
        raise answer
    assert isinstance(answer, expected)
    return answer


def describe(error: RayError) -> str:
    if getattr(error, "actor_init_failed", False):
        return f"an actor could not start: {hide(_STYLING.sub('', str(error))).strip().splitlines()[-1]}"
    if isinstance(error, RayTaskError) and not isinstance(error.cause, RayActorError):
        return f"the harness failed: {hide(_STYLING.sub('', str(error)))}"
    return f"an actor was lost ({type(error).__name__})."
