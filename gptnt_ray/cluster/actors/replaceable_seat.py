"""A seat that can move to another actor, so that a real game is not lost.

A simulated game needs none: it is cut short, and goes on from its journal.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import TypeVar

from gptnt_ray.episode.events import HookEvent
from gptnt_ray.episode.spec import Seat
from gptnt_ray.game.game import Outcome
from gptnt_ray.game.seat import Reply, RetryPendingError, SeatLostError, Turn
from gptnt_ray.models.limiter import ReplicaGoneError

T = TypeVar("T")
_MUST_MOVE = SeatLostError, ReplicaGoneError
_LOSSES_IN_A_ROW = 3


class ReplaceableSeat(Seat):
    """Moves with its history when its actor or its replica dies. A turn moves only while the game stands still."""

    def __init__(self, seat: Seat, replacement: Callable[[], Awaitable[Seat]]) -> None:
        """`replacement` gives an empty seat in another actor."""
        self._seat, self._replacement = seat, replacement
        self._past: list[Callable[[Seat], Awaitable[None]]] = []
        """The calls that bring a new seat to where this one is."""
        self._moving = asyncio.Lock()  # on the wall clock, hooks are told of events while a turn is open

    async def take_turn(self, turn: Turn) -> Reply:
        retries = 0

        async def ask(seat: Seat) -> Reply:
            nonlocal turn, retries
            try:
                return await seat.take_turn(turn)
            except _MUST_MOVE as fault:
                if turn.is_live:
                    raise RetryPendingError(fault.message, "retry") from None
                # What the turn has already paid for goes along.
                turn, retries = replace(turn, record=fault.record or turn.record), retries + fault.retries
                raise

        reply = await self._on_any_actor(ask)
        recorded = replace(turn, is_live=False, record=deepcopy(reply.record))
        self._past.append(lambda seat: seat.recall(recorded, replace(reply, record=None), "exact"))
        return replace(reply, retries=reply.retries + retries)

    async def reflect(self, outcome: Outcome) -> Reply:
        return await self._on_any_actor(lambda seat: seat.reflect(outcome))

    async def notify(self, events: Sequence[HookEvent]) -> None:
        await self._on_any_actor(lambda seat: seat.notify(events))
        self._past.append(lambda seat: seat.notify(events))

    async def admit(self, wait: bool) -> bool:
        if wait:
            return await self._on_any_actor(lambda seat: seat.admit(wait))
        with suppress(*_MUST_MOVE):
            return await self._seat.admit(wait)
        return False

    async def _on_any_actor(self, call: Callable[[Seat], Awaitable[T]]) -> T:
        losses, asked = 0, None
        while True:
            try:
                if asked:
                    await self._move_from(asked)
                return await call(asked := self._seat)
            except _MUST_MOVE as fault:
                if (losses := losses + isinstance(fault, SeatLostError)) > _LOSSES_IN_A_ROW:
                    raise

    async def _move_from(self, failed: Seat) -> None:
        async with self._moving:
            if self._seat is failed:
                seat = await self._replacement()
                for call in self._past:
                    await call(seat)
                self._seat = seat
