"""Stands where a PlayerActor would, for a person, and serves their page.

A game actor loads this file with the handle that it is given, so the server is imported only inside.
"""

import asyncio
import os
from typing import TYPE_CHECKING

from gptnt_ray.cluster.batch import HumanSpec, SeatSpec
from gptnt_ray.game.seat import Reply, Turn
from gptnt_ray.game.state import Outcome

if TYPE_CHECKING:
    from gptnt_ray.human.seat import HumanSeat


class HumanActor:
    def __init__(self, order: HumanSpec) -> None:
        from gptnt_ray.human.app import desk_app
        from gptnt_ray.human.session import HumanSession
        from gptnt_ray.system.loopback import listen, server_for

        self._desk = HumanSession(order.name, order.manuals)
        self._listener, self._server = listen(0), server_for(desk_app(self._desk))
        self._port: int = self._listener.getsockname()[1]
        self._stopped = asyncio.Event()
        self._seats: dict[str, HumanSeat] = {}

    async def process_id(self) -> int:
        return os.getpid()

    async def port(self) -> int:
        return self._port

    async def live(self) -> None:
        await self._server.serve([self._listener])
        self._stopped.set()

    async def close(self) -> None:
        """Returns once every open page has been told."""
        self._desk.close()
        self._server.should_exit = True
        await self._stopped.wait()

    async def sit(self, seat_id: str, play_id: str, order: SeatSpec) -> None:
        """Returns when the person presses Start. No bomb is dealt until every seat is taken."""
        self._seats[seat_id] = seat = self._desk.seat(order.protocol, order.sight.dimensions, order.manual_digest)
        await seat.started.wait()

    async def admit(self, seat_id: str, wait: bool) -> bool:
        return True

    async def take_turn(self, seat_id: str, turn: Turn) -> Reply:
        return await self._seats[seat_id].take_turn(turn)

    async def reflect(self, seat_id: str, outcome: Outcome) -> Reply:
        return await self._seats[seat_id].reflect(outcome)

    async def leave(self, seat_id: str) -> None:
        if seat := self._seats.pop(seat_id, None):
            seat.end("fault")
