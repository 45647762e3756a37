"""The three ways in which time passes while players think."""

import asyncio
import heapq
from collections.abc import Callable
from typing import Literal

from gptnt_ray.episode.clocks import WallClock
from gptnt_ray.episode.env import Answer, Match, MatchError
from gptnt_ray.episode.journal import EpisodeResult, Failure
from gptnt_ray.episode.spec import Latency
from gptnt_ray.game.game import GameError
from gptnt_ray.game.seat import PlayerRole, Reply

ClockName = Literal["step", "model", "tokens", "wall"]
BETWEEN_TURNS_MS = 500
_DELIVER, _ASK = 0, 1  # at the same instant, a reply arrives before the next turn begins


async def play(match: Match, clock: ClockName, latency: Latency | None = None) -> EpisodeResult:
    """Play to the end and reflect. A fault gives a record with no outcome. `latency` is the tokens clock's."""
    try:
        match clock:
            case "step":
                await _in_steps(match)
            case "wall":
                await _on_wall_time(match)
            case "model" | "tokens":
                await _on_virtual_time(match, latency.seconds if latency else lambda reply: reply.model_seconds)
        if outcome := await match.outcome():
            await match.announce_end(outcome)
    except MatchError as error:
        return match.record(error.failure)
    except GameError as error:
        return match.record(Failure(message=str(error), remedy=error.remedy))
    if outcome:
        await match.reflect(outcome)
    return match.record()


async def _in_steps(match: Match) -> None:
    """Sync play: the bomb stands still while anyone thinks, and runs one step after each Defuser turn."""
    while True:
        for role in match.roles:
            if await match.outcome():
                return
            await match.deliver(await match.ask(role))
            if role == "defuser":
                await match.game.step()


async def _on_virtual_time(match: Match, seconds_for: Callable[[Reply], float]) -> None:
    """Async play with no waiting: each turn takes the game time that its reply is charged.

    A reply is fetched at once but delivered when game time reaches it, so each player sees just what
    they would have seen in real time.
    """
    events: list[tuple[int, int, PlayerRole]] = [(0, _ASK, role) for role in match.roles]
    in_flight: dict[PlayerRole, Answer] = {}
    while events:
        time, event, role = heapq.heappop(events)
        await match.game.run_until(time / 1000)
        if event == _DELIVER:
            await match.deliver(in_flight.pop(role))
            heapq.heappush(events, (time + BETWEEN_TURNS_MS, _ASK, role))
        elif not await match.outcome():
            in_flight[role] = await match.ask(role)
            heapq.heappush(events, (time + round(seconds_for(in_flight[role].reply) * 1000), _DELIVER, role))


async def _on_wall_time(match: Match) -> None:
    """Async play in real time: each player loops on their own.

    A person is shown the game many times a second, with no pause, and only what they do is recorded.
    """
    clock = WallClock(match.game)

    async def keep_playing(role: PlayerRole) -> None:
        while True:
            await match.game.run_until(await clock.reading())
            if await match.outcome():
                return
            try:
                answer = await match.ask(role, clock.stopped)
            except GameError:
                if await match.outcome():  # a game that has just ended has no frames to give
                    return
                raise
            # The clock may have been held for the partner's fault, which must not make this call free.
            await match.game.run_until(await clock.reading(at_least=answer.observed_at + answer.reply.model_seconds))
            if role not in match.humans:
                await match.deliver(answer)
                await asyncio.sleep(BETWEEN_TURNS_MS / 1000)
            elif answer.reply.kind != "do_nothing":
                await match.deliver(answer)

    try:
        async with asyncio.TaskGroup() as players:
            for role in match.roles:
                players.create_task(keep_playing(role))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
