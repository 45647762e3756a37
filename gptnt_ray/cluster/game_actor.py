"""Runs games beside their pictures. It loads neither pydantic-ai nor Polars."""

import os
import re
from collections.abc import Awaitable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

from ray.exceptions import RayActorError, RayError, RayTaskError

from gptnt_ray.cluster.orders import GameOrder
from gptnt_ray.game.game import Game, GameError
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.protocol import PlayerRole
from gptnt_ray.game.seat import Reply, SeatError, Turn
from gptnt_ray.game.state import Outcome
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.match.loops import play
from gptnt_ray.match.match import Match, Participant
from gptnt_ray.match.records import Failure, Play
from gptnt_ray.simulator.simulator import Simulator

ActorHandle = Any
_STYLING = re.compile(r"\x1b\[[0-9;]*m")


class GameActor:
    def __init__(self, settings: GameSettings, display: int | None) -> None:
        self._settings = settings
        self._display = display

    async def process_id(self) -> int:
        return os.getpid()

    async def play(self, order: GameOrder, players: Mapping[PlayerRole, ActorHandle]) -> Play:
        seats = {role: _RemoteSeat(players[role], f"{order.game_id}/{role}") for role in order.seats}
        participants = {role: Participant(seats[role], each.protocol, each.sight) for role, each in order.seats.items()}
        try:
            for role, seat in seats.items():
                await players[role].sit.remote(seat.seat_id, order.seats[role])
            async with self._game(order.mission) as game:
                return await play(Match(game, participants, order.retries), order.clock)
        except GameError as error:
            return Play(failure=Failure(message=str(error), remedy=error.remedy))
        finally:
            for role, seat in seats.items():
                players[role].leave.remote(seat.seat_id)

    def _game(self, mission: KtaneMissionSpec) -> AbstractAsyncContextManager[Game]:
        if self._settings.backend == "simulator":
            return nullcontext(Simulator(mission))
        from gptnt_ray.ktane.launcher import real_game  # its HTTP client would slow every simulator's start

        return real_game(self._settings, mission, self._display)


class _RemoteSeat:
    def __init__(self, player: ActorHandle, seat_id: str) -> None:
        self._player = player
        self.seat_id = seat_id

    async def take_turn(self, turn: Turn) -> Reply:
        return await _reply_from(self._player.take_turn.remote(self.seat_id, turn))

    async def reflect(self, outcome: Outcome) -> Reply:
        return await _reply_from(self._player.reflect.remote(self.seat_id, outcome))


async def _reply_from(call: Awaitable[Reply | SeatError]) -> Reply:
    try:
        answer = await call
    except RayError as error:
        raise SeatError(describe(error), "replay") from None
    if isinstance(answer, SeatError):
        raise answer
    return answer


def describe(error: RayError) -> str:
    if isinstance(error, RayTaskError) and not isinstance(error.cause, RayActorError):
        return f"the harness failed: {_STYLING.sub('', str(error))}"
    return f"an actor was lost ({type(error).__name__})."
