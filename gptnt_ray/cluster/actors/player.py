"""One copy of a player, holding the seats of many games.

A game actor loads this file with the handle that it is given, so pydantic-ai is imported only inside.
"""

import asyncio
import os
import pickle
from collections.abc import Awaitable, Sequence
from time import monotonic, process_time
from typing import TypeVar

from gptnt_ray.cluster.batch import SeatSpec, Sitter, learn_modules
from gptnt_ray.cluster.limits.metered_seat import MeteredSeat
from gptnt_ray.episode.journal import Event
from gptnt_ray.game.seat import Reply, SeatError, Turn
from gptnt_ray.game.state import Outcome
from gptnt_ray.models.limiter import Quota, RateLimiter, UsageReport
from gptnt_ray.system.process import freeze_heap, postpone_collection

T = TypeVar("T")
_BETWEEN_STARTS_S = 0.06


class PlayerActor:
    def __init__(self, pickled_kit: bytes) -> None:
        postpone_collection()
        from gptnt_ray.players.host import PlayerHost

        kit = pickle.loads(pickled_kit)
        os.environ.update(kit.environment)
        self._host = PlayerHost(kit)
        freeze_heap()
        self._gate = RateLimiter()
        self._seats: dict[str, Sitter] = {}
        self._clocks = (monotonic(), process_time())
        self._next_start = 0.0

    async def process_id(self) -> int:
        return os.getpid()

    async def live(self) -> None:
        await asyncio.Event().wait()

    async def exchange(self, allowance: Quota) -> UsageReport:
        traffic, (then, used) = self._gate.exchange(allowance), self._clocks
        self._clocks = (monotonic(), process_time())
        traffic.cpu_share = min(1, (self._clocks[1] - used) / max(self._clocks[0] - then, 1e-3))
        return traffic

    async def sit(self, seat_id: str, play_id: str, order: SeatSpec) -> SeatError | None:
        learn_modules(order)
        host = self._host.variant(order.variant)
        try:
            if host.kit.recipe.is_scripted:
                self._seats[seat_id] = host.seat(order.protocol, order.rules, order.manual_digest)
            else:
                self._seats[seat_id] = MeteredSeat(host, order, self._gate, play_id)
        except SeatError as fault:
            return fault
        if order.is_timed and order.protocol.role == "defuser":
            await self._wait_to_start()
        return None

    async def _wait_to_start(self) -> None:
        """Games that begin together stay in step, and their replies then queue for the CPU at the bomb's cost."""
        self._next_start = max(self._next_start + _BETWEEN_STARTS_S, monotonic())
        await asyncio.sleep(self._next_start - monotonic())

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
