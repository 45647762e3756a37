"""How time passes while players think."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Literal

from gptnt_ray.game.game import Game
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import PauseCause

ClockName = Literal["step", "model", "tokens", "wall"]
"""The bomb waits for each reply; is charged the request's time; is charged by the token; or runs in real time."""
BETWEEN_TURNS_MS = 500


@dataclass(frozen=True)
class Latency:
    """What a reply is declared to take on the `tokens` clock, whatever it really took."""

    fixed_s: float
    input_token_s: float
    output_token_s: float

    def seconds(self, usage: Usage) -> float:
        """Give the game time that a call is charged."""
        read, written = usage.input_tokens or 0, usage.output_tokens or 0
        return self.fixed_s + read * self.input_token_s + written * self.output_token_s


class WallClock:
    """Real time, less the time that faults and rate limits take."""

    def __init__(self, game: Game, start: float = 0) -> None:
        self._game = game
        self._origin = monotonic() - start
        self._last_reading = start
        self._stopped_at = 0.0
        self._holders: list[PauseCause] = []
        self._running = asyncio.Event()
        self._running.set()

    @property
    def pause(self) -> PauseCause | None:
        """Why the clock is held, if it is."""
        return self._holders[-1] if self._holders else None

    async def reading(self, at_least: float = 0) -> float:
        """Give the time, once the clock is running and has reached `at_least`."""
        while not self._running.is_set() or (now := monotonic() - self._origin) < at_least:
            await (asyncio.sleep(at_least - now) if self._running.is_set() else self._running.wait())
        self._last_reading = now
        return now

    @asynccontextmanager
    async def stopped(self, seconds_lost: float = 0, cause: PauseCause = "failed") -> AsyncIterator[None]:
        """Hold the clock, and give back as much of a failed call's time as the game has not run through."""
        if self._game.runs_by_itself and not self._holders:
            self._last_reading = monotonic() - self._origin
        call_began = monotonic() - self._origin - seconds_lost
        rewound = max(call_began, self._last_reading)
        self._stopped_at = min(rewound, self._stopped_at) if self._holders else rewound
        self._holders.append(cause)
        self._running.clear()
        try:
            await self._game.pause()
            yield
        finally:
            self._holders.remove(cause)
            if not self._holders:
                self._origin = monotonic() - self._stopped_at
                self._running.set()
        if not self._holders:
            await self._game.run_until(self._stopped_at)
