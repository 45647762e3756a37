"""One episode as the driver sees it: its actors, and all that must be kept when it ends."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ray.exceptions import RayError

from gptnt_ray.cluster.actors.channel import CallError
from gptnt_ray.cluster.actors.game import PAUSED
from gptnt_ray.cluster.actors.remote_seat import describe
from gptnt_ray.cluster.pools.actors import ManagedActor
from gptnt_ray.episode.events import Answer, Failure, TurnId
from gptnt_ray.episode.journal import EpisodeResult, Journal
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.results.finished import FinishedGame
from gptnt_ray.results.records import StoredGame


class Ending(NamedTuple):
    """What an episode that was cut short has come to."""

    usd: float
    has_new_replies: bool
    result: EpisodeResult
    """It has no steps unless the bomb has ended."""


class Room:
    """Runs one episode on its actors. However it ends, every reply that can still be had goes to its journal.

    It holds no journal while it waits, since those of thousands of rooms would take gigabytes.
    """

    def __init__(
        self, episode_id: str, episode: EpisodeSpec, game: ManagedActor, seat: Callable[[str], ManagedActor]
    ) -> None:
        """`seat` takes a place in an actor of the player with that name."""
        self.id, self.episode, self.game, self._seat = episode_id, episode, game, seat
        self._players = {role: seat(each.player) for role, each in episode.seats.items()}
        self._seats_taken = [*self._players.items()]
        self._is_paused = self._has_stopped = False
        self.may_play_on = False
        """Whether the call to play was lost on the way, so that an actor that lives would go on with the game."""
        self.people = episode.people
        """Those who are in it. They are free once its result is in, though a partner may still be answering."""
        self._events_before = self._replies_before = 0
        self.usd_before = 0.0
        """What its game had cost before this episode."""
        self.finished: FinishedGame | None = None
        """What its game actor's news have brought, if the game was played to its end."""

    async def play(self, game: StoredGame, past: Journal) -> Failure | None:
        """Play a game on from `past`, and say what cut the episode short."""
        if past.episode.end:
            self.people = set()
        handles = {role: player.handle for role, player in self._players.items()}
        self._events_before, self._replies_before, self.usd_before = len(past.events), past.replies, past.cost_usd
        playing = self.game.call("play", self.episode, self.id, handles, past.events, game)
        del past
        try:
            failure: Failure | None = await playing
        except RayError as error:
            self.may_play_on = not isinstance(error, CallError)
            failure = PAUSED if self._is_paused else Failure(message=describe(error), remedy="resume")
        self._has_stopped = True
        for role in self.episode.people_roles if failure else ():
            handles[role].interrupt.remote((self.id, role), failure)
        return failure

    def pause(self) -> None:
        """Stop the game. Its calls in flight go on. Call this until it has stopped: it may get there before `play`."""
        self._is_paused = True
        if not self._has_stopped:
            self.game.tell("pause", self.id)
        if not self.game.has_answered:  # it is still starting, and has nothing to lose
            self.game.kill()

    async def reseat(self, role: PlayerRole) -> None:
        """Give the game another actor for a seat that has lost its actor or its replica."""
        lost = self._players[role]
        await lost.check()
        self._players[role] = self._seat(self.episode.seats[role].player)
        self._seats_taken.append((role, self._players[role]))
        lost.games -= 1
        self.game.handle.reseat.remote((self.id, role), self._players[role].handle)

    async def wind_up(self, journal: Journal, failure: Failure) -> Ending:
        """Record what cut the episode short, and the replies to its calls in flight."""
        if failure.remedy != "pause" and journal.events[self._events_before :][-1:] != [failure]:
            journal.append(failure)
        episode, in_flight = journal.episode, journal.episode.in_flight
        result = episode.result() if episode.end else EpisodeResult(failure=episode.failure)
        # A late answer takes the place of what was recorded of its turn, and has the same costs in it.
        rest = Journal((episode.answers[turn] for turn in in_flight & episode.answers.keys()), journal.sink)
        replies = journal.replies - rest.replies - self._replies_before
        usd = journal.cost_usd - rest.cost_usd - self.usd_before
        del journal, episode
        roles = {role for role, _ in in_flight} & self._players.keys()
        await asyncio.gather(*(self._keep_late_reply(role, in_flight, rest) for role in roles))
        replies, usd = replies + rest.replies, usd + rest.cost_usd
        return Ending(usd, replies > 0, result)

    async def _keep_late_reply(self, role: PlayerRole, in_flight: set[TurnId], journal: Journal) -> None:
        with suppress(RayError):
            late: Answer | None = await self._players[role].call("last_answer", (self.id, role))
            if late and (role, late.step) in in_flight:
                journal.answer(late)

    async def leave(self, *, was_cut_short: bool) -> None:
        """Free the seats and the room. After a fault, first find out which of its actors have died."""
        actors = (self.game, *self._players.values())
        for role, player in self._seats_taken:
            player.tell("leave", (self.id, role))
        if was_cut_short and not self._is_paused:
            await asyncio.gather(*(actor.check() for actor in actors))
        for actor in actors:
            actor.games -= 1
