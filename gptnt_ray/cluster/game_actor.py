"""Runs games beside their pictures. It loads neither pydantic-ai nor Polars."""

import os
from collections.abc import Awaitable, Mapping
from typing import Any

from ray.exceptions import RayActorError, RayError, RayTaskError

from gptnt_ray.cluster.orders import GameOrder
from gptnt_ray.game.protocol import PlayerRole
from gptnt_ray.game.seat import Reply, SeatError, Turn
from gptnt_ray.game.state import Outcome
from gptnt_ray.match.loops import play
from gptnt_ray.match.match import Match, Participant
from gptnt_ray.match.records import Play
from gptnt_ray.simulator.simulator import Simulator

ActorHandle = Any


class GameActor:
    async def process_id(self) -> int:
        return os.getpid()

    async def play(self, order: GameOrder, players: Mapping[PlayerRole, ActorHandle]) -> Play:
        seats = {role: _RemoteSeat(players[role], f"{order.game_id}/{role}") for role in order.seats}
        participants = {role: Participant(seats[role], each.protocol, each.sight) for role, each in order.seats.items()}
        try:
            for role, seat in seats.items():
                await players[role].sit.remote(seat.seat_id, order.seats[role])
            return await play(Match(Simulator(order.mission), participants, order.retries), order.clock)
        finally:
            for role, seat in seats.items():
                players[role].leave.remote(seat.seat_id)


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
        return f"the harness failed: {error.traceback_str.strip()}"
    return f"an actor was lost ({type(error).__name__})."
