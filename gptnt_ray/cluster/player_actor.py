"""One copy of a player, holding the seats of many games.

A game actor loads this file with the handle that it is given, so pydantic-ai is imported only inside.
"""

import os
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from gptnt_ray.cluster.orders import SeatOrder
from gptnt_ray.game.seat import Reply, Seat, SeatError, Turn
from gptnt_ray.game.state import Outcome

if TYPE_CHECKING:
    from gptnt_ray.players.host import PlayerKit


class PlayerActor:
    def __init__(self, kit: "PlayerKit") -> None:
        from gptnt_ray.players.host import PlayerHost

        self._host = PlayerHost(kit)
        self._seats: dict[str, Seat] = {}

    async def process_id(self) -> int:
        return os.getpid()

    async def sit(self, seat_id: str, order: SeatOrder) -> None:
        self._seats[seat_id] = self._host.seat(order.protocol, order.rule_seed, order.manual_digest)

    async def take_turn(self, seat_id: str, turn: Turn) -> Reply | SeatError:
        return await _or_fault(self._seats[seat_id].take_turn(turn))

    async def reflect(self, seat_id: str, outcome: Outcome) -> Reply | SeatError:
        return await _or_fault(self._seats[seat_id].reflect(outcome))

    async def leave(self, seat_id: str) -> None:
        self._seats.pop(seat_id, None)


async def _or_fault(call: Awaitable[Reply]) -> Reply | SeatError:
    """An expected fault travels as a value, which Ray neither wraps nor logs."""
    try:
        return await call
    except SeatError as fault:
        return fault
