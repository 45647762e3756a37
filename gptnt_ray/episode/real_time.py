"""Play on the wall clock, where each player goes at their own pace."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter

from gptnt_ray.episode.clocks import BETWEEN_TURNS_MS, WallClock
from gptnt_ray.episode.env import Env
from gptnt_ray.episode.events import REFLECTION, Asked, Elapsed, Failure, Rewound
from gptnt_ray.episode.turns import CutShortError, Turns
from gptnt_ray.game.game import GameError
from gptnt_ray.game.seat import PlayerRole, Reply, RetryPendingError, SeatError, Turn

_TOLERATED_LOSS_S = 1
_NOTED_EVERY_S = 0.5


class RealTime:
    """The turn loop of the wall clock. A provider's faults and our limits cost the bomb no time."""

    def __init__(self, env: Env, turns: Turns) -> None:
        self._env, self._turns, self._journal = env, turns, env.journal

    async def play(self) -> None:
        """Go through the recorded turns, and then play until the bomb ends."""
        open_turns = await self._catch_up()
        self._clock = WallClock(self._env.game, self._journal.episode.elapsed)
        try:
            async with asyncio.TaskGroup() as players:
                for role in self._env.roles:
                    players.create_task(self._keep_playing(role, open_turns.get(role)))
        except ExceptionGroup as failures:
            if isinstance(failures.exceptions[0].__cause__, SeatError):
                await self._keep_any_end()
            raise failures.exceptions[0] from None
        except asyncio.CancelledError:
            await self._keep_any_end()
            raise

    async def _keep_any_end(self) -> None:
        """Record the end of a real game that is cut short while it only waits for a reply that would come too late."""
        env, episode = self._env, self._journal.episode
        with suppress(GameError):
            if env.spec.is_restorable or not await env.outcome():
                return
            for turn, asked in episode.asked.items():
                # A call that failed is taken to need as long as the player's last one.
                last = episode.steps.get((asked.role, asked.step - 1))
                due = asked.observed_at + (last.model_seconds if last else 0)
                if asked.has_failed and turn not in episode.steps and env.game.seconds - due > _TOLERATED_LOSS_S:
                    return
            for role in env.roles:
                self._turns.check_is_answered(role, is_over=True)
            await env.end()

    async def _catch_up(self) -> dict[PlayerRole, Turn]:
        """Begin and end the recorded turns at their recorded times, and give those that are still open."""
        env, episode = self._env, self._journal.episode
        begun, open_turns = defaultdict[int, list[Asked]](list), {}
        for asked in sorted(episode.asked.values(), key=lambda asked: asked.observed_at):
            if asked.step != REFLECTION:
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
        is_person = role in env.spec.seats and env.spec.seats[role].kind == "person"
        if open_turn:
            ask_again = partial(self._ask_with_clock_held, role, 0)
            await self._deliver(role, open_turn, await self._turns.reply(role, open_turn, perf_counter(), ask_again))
        while not await env.outcome():
            last = self._journal.episode.steps.get((role, env.steps_taken[role])) if env.steps_taken[role] else None
            due = last.game_time + BETWEEN_TURNS_MS / 1000 if last and not is_person else 0
            await env.game.run_until(await self._clock.reading(at_least=due))
            if await env.outcome():
                return
            await self._turns.notify_hooks()
            began = perf_counter()
            try:
                turn, asked = await self._turns.begin(role)
            except GameError:
                if await env.outcome():  # a game that has just ended has no frames to give
                    return
                raise
            if is_person:
                await self._poll_person(turn, asked, began)
                continue
            self._turns.record_asked(turn, asked)
            await self._deliver(role, turn, await self._turns.reply(role, turn, began, partial(self._ask, role)))

    async def _poll_person(self, turn: Turn, asked: Asked, began: float) -> None:
        """Ask a person, as happens many times a second. Only what they do is recorded, and the time that passes."""
        with self._turns.blaming(asked.role):
            reply = await self._turns.seats[asked.role].take_turn(turn)
        if reply.kind != "do_nothing":
            self._turns.record_asked(turn, asked)
            await self._deliver(asked.role, turn, self._turns.recorded((asked.role, turn.step), reply, began))
        elif (now := self._env.game.seconds) > self._journal.episode.elapsed + _NOTED_EVERY_S:
            self._journal.append(Elapsed(seconds=now))

    async def _ask(self, role: PlayerRole, turn: Turn) -> Reply:
        seat, began = self._turns.seats[role], perf_counter()
        if not await seat.admit(wait=False):
            async with self._clock.stopped():
                await seat.admit(wait=True)
        sent = perf_counter()
        try:
            reply = await seat.take_turn(turn)
        except SeatError as fault:
            self._journal.append(self._journal.episode.asked[role, turn.step].model_copy(update={"has_failed": True}))
            if not (isinstance(fault, RetryPendingError) or self._turns.waits_out(fault)):
                raise
            self._turns.count_retries(1)
            seconds_lost, sent = perf_counter() - sent, perf_counter()
            reply = await self._ask_with_clock_held(role, seconds_lost, turn)
        return replace(reply, waited_seconds=reply.waited_seconds + sent - began)

    async def _ask_with_clock_held(self, role: PlayerRole, seconds_lost: float, turn: Turn) -> Reply:
        """Ask again for a turn that began earlier. Its reply takes effect as if this call had been the first."""
        async with self._clock.stopped(seconds_lost):
            return await self._turns.take_patiently(role, replace(turn, is_live=False))

    async def _deliver(self, role: PlayerRole, turn: Turn, reply: Reply) -> None:
        env, asked = self._env, self._journal.episode.asked[role, turn.step]
        due = asked.observed_at + reply.model_seconds
        if asked.has_failed:
            await env.outcome()  # a real game's time stops at its end only once that has been read
        late = max(env.game.seconds, self._journal.episode.elapsed) - due
        if asked.has_failed and late > _TOLERATED_LOSS_S:
            problem = f"a failed call made a reply {late:.0f} s late, while the game ran on."
            if not env.spec.is_restorable:
                raise GameError(problem)
            self._journal.append(Rewound(seconds=due))
            raise CutShortError(Failure(message=problem, remedy="resume", role=role))
        # The clock may have been held for the partner's fault, which must not make this call free.
        await env.game.run_until(await self._clock.reading(at_least=due))
        await env.apply(role, reply)
