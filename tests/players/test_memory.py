"""What is over is freed at once. With thousands of rooms, a full collection comes too seldom to wait for."""

import asyncio
import gc

import httpx2
import pytest

from gptnt_ray.game.seat import Turn
from gptnt_ray.models.request import Block
from gptnt_ray.players.seat import SeatFactory
from mocks.projects import client, plan_of, write_player


@pytest.mark.parametrize("wire_format", ["chat", "responses", "anthropic", "google"])
def test_a_call_and_a_seat_leave_no_request_or_history_to_the_collector(provider, wire_format):
    write_player(provider, model=client(wire_format, provider))
    (setup,), factory = plan_of().resolved.values(), SeatFactory()

    async def play():
        seat = factory.seat(setup.players["defuser"])
        for step in range(2):
            assert (await seat.take_turn(Turn(("Hello.",), step=step))).record.call
        seat.close()

    async def left_behind():
        await play()  # a first call also tries the fast path against the stock client
        gc.collect(0)
        gc.disable()
        try:
            await play()
            return [type(each) for each in gc.get_objects(0) if type(each) in (Block, httpx2.Request)]
        finally:
            gc.enable()

    assert asyncio.run(left_behind()) == []
