"""A failed call is made again, and costs the player nothing."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from time import perf_counter

from gptnt_ray.game.seat import Reply, SeatError

_FIRST_WAIT_S = 0.5
_LONGEST_WAIT_S = 60
_LONGEST_RETRY_AFTER_S = 600

ClockStopper = Callable[[float], AbstractAsyncContextManager[None]]
"""Holds the clock, given the seconds that a failed call has already taken."""


class Retrier:
    def __init__(self, allowed: int) -> None:
        self._allowed = allowed
        self.count = 0

    async def call(
        self, ask: Callable[[], Awaitable[Reply]], stop_clock: ClockStopper | None = None
    ) -> tuple[Reply, float]:
        """The reply, and the seconds that were lost to faults before the call that gave it."""
        began, failures = perf_counter(), 0
        while True:
            asked = perf_counter()
            try:
                return await ask(), asked - began
            except SeatError as fault:
                if fault.remedy != "retry" or failures == self._allowed:
                    raise
                wait = _wait(fault, failures)
            async with AsyncExitStack() as stack:
                if stop_clock is not None:
                    await stack.enter_async_context(stop_clock(perf_counter() - asked))
                failures += 1
                self.count += 1
                await asyncio.sleep(wait)


def _wait(fault: SeatError, failures: int) -> float:
    if fault.retry_after is not None:
        return min(fault.retry_after, _LONGEST_RETRY_AFTER_S)
    # Jitter keeps many rooms from coming back at the same instant.
    return min(_FIRST_WAIT_S * 2.0 ** min(failures, 16), _LONGEST_WAIT_S) * random.uniform(0.75, 1.25)
