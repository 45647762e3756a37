"""A person on the wall clock, who is asked many times a second, also while the game is paused."""

from dataclasses import replace
from time import perf_counter

from gptnt_ray.episode.clocks import WallClock
from gptnt_ray.episode.due_times import DueTimes
from gptnt_ray.episode.env import Env
from gptnt_ray.episode.events import Elapsed
from gptnt_ray.episode.turns import Turns
from gptnt_ray.game.seat import PlayerRole, Reply, Turn

_NOTED_EVERY_S = 0.5


class Polling:
    """One person's turn loop. Only what they do is recorded, and the time that passes."""

    def __init__(self, role: PlayerRole, env: Env, turns: Turns, clock: WallClock, due_times: DueTimes) -> None:
        self._role, self._env, self._turns, self._clock, self._due_times = role, env, turns, clock, due_times
        self._was_paused = True  # they may have waited long for their partner to begin

    async def play(self, open_turn: Turn | None) -> None:
        """Play until the bomb ends, and record its result without waiting for the partner."""
        env = self._env
        if open_turn:
            await self._apply(await self._turns.reply(self._role, open_turn, perf_counter()))
        await self._move_time_on()
        while not await env.outcome():
            await self._poll()
            await self._move_time_on()
        env.journal.append(Elapsed(seconds=env.game.seconds))  # so that the end is found again after a pause
        # A loss may be the partner's doing, if its reply is overdue. The game is then set back if that call fails.
        while await env.outcome() != "solved" and not env.journal.episode.end and self._due_times.overdue():
            await self._ask(Turn(is_live=True, pause=self._clock.pause or "slow"))
        await self._turns.record_end([self._role])

    async def _poll(self) -> None:
        env, began = self._env, perf_counter()
        if not (begun := await self._turns.begin_unless_over(self._role)):
            return
        turn, asked = begun
        reply = await self._ask(replace(turn, pause=self._clock.pause))
        if reply.kind != "do_nothing":
            self._turns.record_asked(turn, asked)
            await self._apply(self._turns.recorded((self._role, turn.step), reply, began))
        elif (now := env.game.seconds) > env.journal.episode.elapsed + _NOTED_EVERY_S:
            env.journal.append(Elapsed(seconds=now))

    async def _ask(self, turn: Turn) -> Reply:
        seat = self._turns.seats[self._role]
        with self._turns.blaming(self._role):
            if self._was_paused and not turn.pause and not await seat.admit(wait=False):
                async with self._clock.stopped(cause="away"):
                    await seat.admit(wait=True)
            self._was_paused = turn.pause is not None
            return await seat.take_turn(turn)

    async def _apply(self, reply: Reply) -> None:
        """Make a move now. One that was made just as a pause began does not wait for its end."""
        await self._move_time_on()
        await self._env.apply(self._role, reply)

    async def _move_time_on(self) -> None:
        if not self._clock.pause:
            await self._env.game.run_until(await self._clock.reading())
