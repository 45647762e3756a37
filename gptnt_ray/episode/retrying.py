"""A failed call is made again, and costs the player nothing."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from time import perf_counter

from gptnt_ray.game.seat import Reply, SeatError

_FIRST_WAIT_S = 0.5
_LONGEST_WAIT_S = 60
LONGEST_RETRY_AFTER_S = 600

ClockStopper = Callable[[float], AbstractAsyncContextManager[None]]
"""Holds the clock, given the seconds that a failed call has already taken."""
Admit = Callable[[bool], Awaitable[bool]]
"""Queues for a seat's next call, waits if told to, and says whether the call can now go out at once."""


class Retrier:
    def __init__(self, allowed: int, admit: Admit | None) -> None:
        self._allowed = allowed
        self._admit = admit
        self.count = 0

    async def call(
        self, ask: Callable[[], Awaitable[Reply]], stop_clock: ClockStopper | None = None
    ) -> tuple[Reply, float]:
        """The reply, and the seconds that were lost to faults and limits before the call that gave it."""
        began, failures, lost = perf_counter(), 0, 0.0
        while True:
            if stop_clock and self._admit and not await self._admit(False):
                async with stop_clock(0):
                    await self._admit(True)
                lost = perf_counter() - began
            asked = perf_counter()
            try:
                return await ask(), lost
            except SeatError as fault:
                if fault.remedy != "retry" or failures == self._allowed:
                    raise
                wait = _wait(fault, failures)
            async with stop_clock(perf_counter() - asked) if stop_clock else nullcontext():
                failures += 1
                self.count += 1
                await asyncio.sleep(wait)
            lost = perf_counter() - began


def _wait(fault: SeatError, failures: int) -> float:
    if fault.retry_after is not None:
        # It grows too, or a server that always says one second would use up the retries in a short outage.
        grown = min(fault.retry_after * 2.0 ** min(failures, 16), _LONGEST_WAIT_S)
        return min(max(fault.retry_after, grown), LONGEST_RETRY_AFTER_S)
    # Jitter keeps many rooms from coming back at the same instant.
    return min(_FIRST_WAIT_S * 2.0 ** min(failures, 16), _LONGEST_WAIT_S) * random.uniform(0.75, 1.25)
