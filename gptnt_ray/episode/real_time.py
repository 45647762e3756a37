"""Play on the wall clock, where each player goes at their own pace."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from time import perf_counter

from gptnt_ray.episode.clocks import BETWEEN_TURNS_MS, WallClock
from gptnt_ray.episode.due_times import DueTimes
from gptnt_ray.episode.env import Env
from gptnt_ray.episode.events import REFLECTION, Asked, Failure, Rewound
from gptnt_ray.episode.polling import Polling
from gptnt_ray.episode.turns import CutShortError, Turns
from gptnt_ray.game.game import GameError
from gptnt_ray.game.seat import PlayerRole, Reply, RetryPendingError, SeatError, Turn


class RealTime:
    """The turn loop of the wall clock. A provider's faults and our limits cost the bomb no time."""

    def __init__(self, env: Env, turns: Turns) -> None:
        self._env, self._turns, self._journal = env, turns, env.journal

    async def play(self) -> None:
        """Go through the recorded turns, and then play until the bomb ends and every open call is over."""
        env = self._env
        self._due_times = await DueTimes.at_deal(env)
        open_turns = await self._catch_up()
        self._clock = WallClock(env.game, self._journal.episode.elapsed)
        try:
            async with asyncio.TaskGroup() as players:
                for role in (role for role in env.roles if role not in env.spec.people_roles):
                    players.create_task(self._keep_playing(role, open_turns.get(role)))
                for role in env.spec.people_roles:  # last, so that they see at once if the clock is held
                    polling = Polling(role, env, self._turns, self._clock, self._due_times)
                    players.create_task(polling.play(open_turns.get(role)))
        except ExceptionGroup as failures:
            if isinstance(failures.exceptions[0].__cause__, SeatError):
                await self._keep_any_end()
            raise failures.exceptions[0] from None
        except asyncio.CancelledError:
            if not env.spec.is_restorable:
                await self._keep_any_end()
            raise

    async def _keep_any_end(self) -> None:
        """Record the end of a game that is cut short while it only waits for a reply that would come too late.

        A win is treated as a loss is. To keep every win and play losses again would raise the score.
        """
        with suppress(GameError):
            if not await self._env.outcome():
                return
            if self._journal.episode.end or not any(asked.has_failed for asked in self._due_times.overdue()):
                await self._turns.record_end(self._env.spec.people_roles)

    async def _catch_up(self) -> dict[PlayerRole, Turn]:
        """Begin and end the recorded turns at their recorded times, and give those that are still open."""
        env, episode = self._env, self._journal.episode
        begun, open_turns = defaultdict[int, list[Asked]](list), {}
        for turn, asked in sorted(episode.asked.items(), key=lambda item: item[1].observed_at):
            if asked.step != REFLECTION and not (episode.end and episode.awaits(turn)):
                begun[asked.steps_before].append(asked)
        for number, step in enumerate([*(step for step in episode.steps.values() if not step.is_reflection), None]):
            for asked in begun[number]:
                await env.game.run_until(asked.observed_at)
                await self._turns.notify_hooks()
                open_turns[asked.role], _ = await self._turns.begin(asked.role)
                self._turns.record_asked(open_turns[asked.role], asked)
            if step:
                reply = await self._turns.reply(step.role, open_turns.pop(step.role), perf_counter())
                await env.game.run_until(step.game_time)
                await env.apply(step.role, reply)
        return open_turns

    async def _keep_playing(self, role: PlayerRole, open_turn: Turn | None) -> None:
        env = self._env
        if open_turn:
            asked = self._journal.episode.asked[role, open_turn.step]
            if env.spec.people and not asked.has_failed and self._due_times.is_past(self._due_times.due(asked)):
                self._note_failure(asked)  # it was cut off, and may have hung
            ask_again = partial(self._ask_with_clock_held, role, 0)
            await self._deliver(role, open_turn, await self._turns.reply(role, open_turn, perf_counter(), ask_again))
        while not await env.outcome():
            last = self._journal.episode.steps.get((role, env.steps_taken[role])) if env.steps_taken[role] else None
            await env.game.run_until(await self._clock.reading(last.game_time + BETWEEN_TURNS_MS / 1000 if last else 0))
            if await env.outcome():
                return
            with self._within_patience():
                await self._turns.notify_hooks()
            began = perf_counter()
            if not (begun := await self._turns.begin_unless_over(role)):
                return
            turn, asked = begun
            self._turns.record_asked(turn, asked)
            try:
                reply = await self._turns.reply(role, turn, began, partial(self._ask, role))
            except CutShortError as error:
                if isinstance(error.__cause__, RetryPendingError):  # the result is in, so it is not made again
                    return
                raise
            await self._deliver(role, turn, reply)

    async def _ask(self, role: PlayerRole, turn: Turn) -> Reply:
        seat, began = self._turns.seats[role], perf_counter()
        with self._within_patience():
            is_admitted = await seat.admit(wait=False)
        if not is_admitted:
            async with self._clock.stopped(cause="limited"):
                await seat.admit(wait=True)
        sent, asked = perf_counter(), self._journal.episode.asked[role, turn.step]
        try:
            with self._within_patience(asked):
                reply = await seat.take_turn(turn)
        except SeatError as fault:
            self._note_failure(asked)
            if self._journal.episode.end or not (isinstance(fault, RetryPendingError) or self._turns.waits_out(fault)):
                raise
            self._turns.count_retries(1)
            seconds_lost, sent = perf_counter() - sent, perf_counter()
            reply = await self._ask_with_clock_held(role, seconds_lost, turn)
        return replace(reply, waited_seconds=reply.waited_seconds + sent - began)

    async def _ask_with_clock_held(self, role: PlayerRole, seconds_lost: float, turn: Turn) -> Reply:
        """Ask again for a turn that began earlier. Its reply takes effect as if this call had been the first."""
        has_failed = self._journal.episode.asked[role, turn.step].has_failed
        async with self._clock.stopped(seconds_lost, "failed" if has_failed else "slow"):
            return await self._turns.take_patiently(role, replace(turn, is_live=False))

    @contextmanager
    def _within_patience(self, asked: Asked | None = None) -> Iterator[None]:
        """Hold a person's clock once their partner has taken too long over this. Its turn then counts as failed."""

        async def hold() -> None:
            await asyncio.sleep(self._due_times.patience_s)
            if asked and self._env.spec.is_restorable:
                self._note_failure(asked)
            async with self._clock.stopped(cause="slow"):
                await asyncio.Event().wait()

        holding = asyncio.create_task(hold()) if self._env.spec.people else None
        try:
            yield
        finally:
            if holding:
                holding.cancel()

    def _note_failure(self, asked: Asked) -> None:
        self._journal.append(asked.model_copy(update={"has_failed": True}))

    async def _deliver(self, role: PlayerRole, turn: Turn, reply: Reply) -> None:
        env, episode = self._env, self._journal.episode
        asked = episode.asked[role, turn.step]
        if asked.has_failed and not episode.end:
            await env.outcome()  # a real game's time stops at its end only once that has been read
            if (seconds := self._due_times.set_back_to(asked, reply)) is not None:
                late = max(env.game.seconds, episode.elapsed) - seconds
                problem = f"a failed call made a reply {late:.0f} s late, while the game ran on."
                if not env.spec.is_restorable:
                    raise GameError(problem)
                self._journal.append(Rewound(seconds=seconds))
                raise CutShortError(Failure(message=problem, remedy="resume", role=role))
        # The clock may have been held for the partner's fault, which must not make this call free.
        await env.game.run_until(await self._clock.reading(0 if episode.end else self._due_times.due(asked, reply)))
        await env.apply(role, reply)
