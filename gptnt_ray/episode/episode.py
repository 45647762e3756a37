"""Play one game between its seats. Actors, `play`, forks, replays and the contract checks all do it here."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from dataclasses import replace
from time import perf_counter

from gptnt_ray.episode.clocks import BETWEEN_TURNS_MS, WallClock
from gptnt_ray.episode.env import Env
from gptnt_ray.episode.journal import EpisodeResult, Failure, GameStart, HookEvent, Retries, Step
from gptnt_ray.episode.oracle import OracleSeat
from gptnt_ray.episode.spec import EpisodeSpec, Seat
from gptnt_ray.game.game import Game, GameError, Outcome
from gptnt_ray.game.seat import PlayerRole, Reply, RetryPendingError, SeatError, Turn
from gptnt_ray.simulator.simulator import Simulator

OpenSeat = Callable[[PlayerRole], Awaitable[Seat]]


async def run_episode(
    spec: EpisodeSpec,
    open_seat: OpenSeat,
    game: AbstractAsyncContextManager[Game] | None = None,
    past: Sequence[Step] = (),
) -> EpisodeResult:
    """Seat the players, play to the end, and ask for reflections. A fault gives a result with no outcome.

    `game` is opened once every seat is taken, and is by default the simulator. The turns in `past` are
    repeated from their record, and only then are the players asked.
    """
    seats: dict[PlayerRole, Seat] = {}
    for role in spec.seats:
        try:
            seats[role] = await open_seat(role)
        except SeatError as fault:
            return EpisodeResult(failure=Failure(message=fault.message, remedy=fault.action, role=role))
    try:
        async with game or nullcontext(Simulator(spec.mission, spec.rules)) as opened:
            if spec.has_oracle:
                seats["expert"] = OracleSeat(opened, takes_turns=spec.clock == "step")
            return await _Episode(Env(spec, opened), seats, past).play()
    except GameError as error:
        return EpisodeResult(failure=Failure(message=str(error), remedy=error.action))


class _SeatFailedError(Exception):
    """Carries a Failure out of the turn loop."""


class _Episode:
    """Passes turns from an Env to its seats, and their replies back."""

    def __init__(self, env: Env, seats: Mapping[PlayerRole, Seat], past: Sequence[Step]) -> None:
        self._env, self._seats, self._journal = env, seats, env.journal
        self._past = {role: deque(step for step in past if step.role == role) for role in env.spec.seats}
        with_hooks = (role for role, seat in sorted(env.spec.seats.items()) if seat.has_hooks)
        self._told: dict[PlayerRole, int | None] = dict.fromkeys(with_hooks)
        """How far into the journal each seat's hooks have been told."""

    async def play(self) -> EpisodeResult:
        try:
            await (self._in_real_time() if self._env.spec.clock == "wall" else self._in_turns())
            outcome = await self._env.end()
            await self._notify_hooks()
        except _SeatFailedError as error:
            self._journal.append(error.args[0])
        except GameError as error:
            self._journal.append(Failure(message=str(error), remedy=error.action))
        else:
            if outcome:
                replies = await asyncio.gather(*(self._reflection(role, outcome) for role in self._env.roles))
                for role, reply in zip(self._env.roles, replies, strict=True):
                    self._env.add_reflection(role, reply)
        self._env.close()
        return self._journal.result()

    async def _in_turns(self) -> None:
        while role := await self._env.next_role():
            await self._notify_hooks()
            await self._env.step(role, await self._ask(role))

    async def _in_real_time(self) -> None:
        clock = WallClock(self._env.game)
        try:
            async with asyncio.TaskGroup() as players:
                for role in self._env.roles:
                    players.create_task(self._keep_playing(role, clock))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _keep_playing(self, role: PlayerRole, clock: WallClock) -> None:
        """Ask one player in real time. A person is asked many times a second, and only what they do is recorded."""
        env = self._env
        is_person = role in env.spec.seats and env.spec.seats[role].kind == "person"
        while True:
            await env.game.run_until(await clock.reading())
            if await env.outcome():
                return
            await self._notify_hooks()
            observed_at = env.game.seconds
            try:
                reply = await self._ask(role, clock)
            except GameError:
                if await env.outcome():  # a game that has just ended has no frames to give
                    return
                raise
            # The clock may have been held for the partner's fault, which must not make this call free.
            await env.game.run_until(await clock.reading(at_least=observed_at + reply.model_seconds))
            if not (is_person and reply.kind == "do_nothing"):
                await env.apply(role, reply)
            if not is_person:
                await asyncio.sleep(BETWEEN_TURNS_MS / 1000)

    async def _ask(self, role: PlayerRole, clock: WallClock | None = None) -> Reply:
        began, seat = perf_counter(), self._seats[role]
        turn = await self._env.observe(role)
        with self._blaming(role):
            if self._past.get(role):
                reply = self._past[role].popleft().as_reply()
                await seat.recall(turn, reply, self._env.spec.seats[role].recall)
            else:
                reply = await (self._ask_live(seat, turn, clock) if clock else seat.take_turn(turn))
        self._count_retries(reply.retries)
        remainder = perf_counter() - began - reply.waited_seconds - reply.model_seconds
        return replace(reply, harness_seconds=max(0, remainder))

    async def _ask_live(self, seat: Seat, turn: Turn, clock: WallClock) -> Reply:
        """Ask for a reply in real time. Waits for a limit or a retry stop the clock, and failed calls are free."""
        began = perf_counter()
        seconds_lost, retries = None if await seat.admit(wait=False) else 0.0, 0
        while True:
            waited = 0.0
            if seconds_lost is not None:
                async with clock.stopped(seconds_lost):
                    self._count_retries(retries)  # only now, since stopping the clock may void the game
                    await seat.admit(wait=True)
                waited = perf_counter() - began
            asked = perf_counter()
            try:
                reply = await seat.take_turn(turn)
                return replace(reply, waited_seconds=reply.waited_seconds + waited)
            except RetryPendingError:
                seconds_lost, retries = perf_counter() - asked, 1

    async def _reflection(self, role: PlayerRole, outcome: Outcome) -> Reply:
        try:
            reply = await self._seats[role].reflect(outcome)
        except SeatError as fault:  # the game is over, and its result stands
            self._count_retries(fault.retries)
            return Reply("send_message", message="<error>", raw_output=fault.message, errors=("server_error",))
        self._count_retries(reply.retries)
        return reply

    async def _notify_hooks(self) -> None:
        for role in self._told:
            told, self._told[role] = self._told[role], len(self._journal.events)
            events: list[HookEvent] = [GameStart(self._env.spec.mission, role)] if told is None else []
            events += self._journal.for_hooks(role, since=told or 0)
            if events:
                with self._blaming(role):
                    await self._seats[role].notify(events)

    def _count_retries(self, number: int) -> None:
        if number:
            self._journal.append(Retries(number))

    @contextmanager
    def _blaming(self, role: PlayerRole) -> Iterator[None]:
        try:
            yield
        except SeatError as fault:
            self._count_retries(fault.retries)
            raise _SeatFailedError(Failure(message=fault.message, remedy=fault.action, role=role)) from fault
