"""Play one game between its seats. Actors, `play`, replays and the contract checks all do it here."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import UTC, datetime
from time import perf_counter

from gptnt_ray._version import __version__
from gptnt_ray.episode.env import Env
from gptnt_ray.episode.events import Failure, Start
from gptnt_ray.episode.journal import EpisodeResult, Journal
from gptnt_ray.episode.oracle import OracleSeat
from gptnt_ray.episode.real_time import RealTime
from gptnt_ray.episode.spec import EpisodeSpec, Seat
from gptnt_ray.episode.turns import CutShortError, Turns
from gptnt_ray.game.game import Game, GameError, Outcome
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import PlayerRole, Reply, SeatError, Turn
from gptnt_ray.simulator.simulator import Simulator

OpenSeat = Callable[[PlayerRole], Awaitable[Seat]]


class _EmptySeat(Seat):
    """Stands in for a player all of whose replies are recorded."""

    async def take_turn(self, turn: Turn) -> Reply:
        raise GameError("it goes on past the end that is recorded.")

    async def reflect(self, outcome: Outcome) -> Reply:
        return Reply("do_nothing", usage=Usage(cost_usd=0))


async def run_episode(
    spec: EpisodeSpec,
    open_seat: OpenSeat,
    game: AbstractAsyncContextManager[Game] | None = None,
    journal: Journal | None = None,
) -> EpisodeResult:
    """Seat the players, play to the end, and ask for any reflections. The result has any failure that cut this short.

    `game` is opened once every seat is taken, and is by default the simulator. The turns that `journal` has are
    gone through again with no request, and the game goes on from there.
    """
    journal, failure = journal or Journal(), None
    try:
        if not (journal.episode.end and (journal.episode.is_lost or not spec.is_restorable)):  # its result stands
            seats = await _seats(spec, open_seat, journal)
            async with game or nullcontext(Simulator(spec.mission, spec.rules)) as opened:
                if spec.has_oracle:
                    seats["expert"] = OracleSeat(opened, takes_turns=spec.clock == "step")
                await _play(Env(spec, opened, journal), seats)
    except CutShortError as error:
        failure = error.failure
    except GameError as error:
        failure = Failure(message=str(error), remedy=error.action)
    if failure and failure.remedy != "pause":
        journal.append(failure)
    return journal.episode.result().model_copy(update={"failure": failure})


async def _seats(spec: EpisodeSpec, open_seat: OpenSeat, journal: Journal) -> dict[PlayerRole, Seat]:
    """Offer the game to all of its people at once, and when they are ready seat the others."""
    episode, people = journal.episode, spec.people_roles

    async def seat(role: PlayerRole) -> Seat:
        if episode.has_reflected(role) or (episode.end and role in people):
            return _EmptySeat()  # it has said all, and a person need not come back for a partner's reflection
        try:
            return await open_seat(role)
        except SeatError as fault:
            raise CutShortError(Failure(message=fault.message, remedy=fault.action, role=role)) from fault

    seated = dict(zip(people, await asyncio.gather(*map(seat, people)), strict=True))
    return {role: seated[role] if role in seated else await seat(role) for role in spec.seats}


async def _play(env: Env, seats: dict[PlayerRole, Seat]) -> None:
    journal, spec = env.journal, env.spec
    is_restart = journal.episode.is_lost or (not spec.is_restorable and journal.episode.start is not None)
    sight = spec.seats["defuser"].observation
    journal.append(Start(at=datetime.now(UTC), release=__version__, sight=sight, is_restart=is_restart))
    turns = Turns(env, seats)
    await (RealTime(env, turns).play() if spec.clock == "wall" else _play_in_turns(env, turns))
    outcome = await env.announce_end()
    turns.check_is_scored(outcome)
    if spec.people or not spec.is_restorable:  # a hook must not hold up a person's result, nor cost a real game's
        await turns.record_end(spec.people_roles)
    await turns.notify_hooks()
    await turns.record_end()
    # A reflection that has been given, by a person or before a pause, is kept even if none is asked for.
    roles = [role for role in env.roles if spec.asks_reflections or journal.episode.has_reflected(role)]
    # One seat's fault must not cut off the other's call.
    replies = await asyncio.gather(*(turns.reflection(role, outcome) for role in roles), return_exceptions=True)
    for role, reply in zip(roles, replies, strict=True):
        if isinstance(reply, BaseException):
            raise reply
        env.add_reflection(role, reply)


async def _play_in_turns(env: Env, turns: Turns) -> None:
    while role := await env.next_role():
        await turns.notify_hooks()
        began = perf_counter()
        turn, asked = await turns.begin(role)
        turns.record_asked(turn, asked)
        await env.step(role, await turns.reply(role, turn, began))
