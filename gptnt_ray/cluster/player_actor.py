"""One copy of a player, holding the seats of many games.

A game actor loads this file with the handle that it is given, so pydantic-ai is imported only inside.
"""

import asyncio
import os
from collections.abc import Awaitable, Sequence
from time import monotonic, process_time
from typing import TYPE_CHECKING, TypeVar

from gptnt_ray.cluster.heap import settle_heap
from gptnt_ray.cluster.limiter.gate import Gate
from gptnt_ray.cluster.limiter.metered_seat import MeteredSeat
from gptnt_ray.cluster.limiter.terms import Allowance, Traffic
from gptnt_ray.cluster.orders import SeatOrder, Sitter
from gptnt_ray.game.seat import Reply, SeatError, Turn
from gptnt_ray.game.state import Outcome
from gptnt_ray.match.events import Event

if TYPE_CHECKING:
    from gptnt_ray.players.host import PlayerKit

T = TypeVar("T")


class PlayerActor:
    def __init__(self, kit: "PlayerKit") -> None:
        from gptnt_ray.players.host import PlayerHost

        os.environ.update(kit.environment)
        self._host = PlayerHost(kit)
        settle_heap()
        self._gate = Gate()
        self._seats: dict[str, Sitter] = {}
        self._clocks = (monotonic(), process_time())

    async def process_id(self) -> int:
        return os.getpid()

    async def live(self) -> None:
        await asyncio.Event().wait()

    async def exchange(self, allowance: Allowance) -> Traffic:
        traffic, (then, used) = self._gate.exchange(allowance), self._clocks
        self._clocks = (monotonic(), process_time())
        traffic.cpu_share = min(1, (self._clocks[1] - used) / max(self._clocks[0] - then, 1e-3))
        return traffic

    async def sit(self, seat_id: str, play_id: str, order: SeatOrder) -> SeatError | None:
        host = self._host.variant(order.variant)
        try:
            if host.kit.recipe.is_scripted:
                self._seats[seat_id] = host.seat(order.protocol, order.rules, order.manual_digest)
            else:
                self._seats[seat_id] = MeteredSeat(host, order, self._gate, play_id)
        except SeatError as fault:
            return fault
        return None

    async def admit(self, seat_id: str, wait: bool) -> bool:
        seat = self._seats[seat_id]
        return not isinstance(seat, MeteredSeat) or await seat.admit(wait)

    async def take_turn(self, seat_id: str, turn: Turn) -> Reply | SeatError:
        return await _or_fault(self._seats[seat_id].take_turn(turn))

    async def notice(self, seat_id: str, events: Sequence[Event]) -> SeatError | None:
        return await _or_fault(self._seats[seat_id].notice(events))

    async def reflect(self, seat_id: str, outcome: Outcome) -> Reply | SeatError:
        return await _or_fault(self._seats[seat_id].reflect(outcome))

    async def leave(self, seat_id: str) -> None:
        if isinstance(seat := self._seats.pop(seat_id, None), MeteredSeat):
            seat.leave()


async def _or_fault(call: Awaitable[T]) -> T | SeatError:
    """An expected fault travels as a value, which Ray neither wraps nor logs."""
    try:
        return await call
    except SeatError as fault:
        return fault
