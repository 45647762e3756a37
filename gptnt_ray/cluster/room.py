"""One episode as the driver sees it: its actors, and all that must be kept when it ends."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from ray.exceptions import RayError

from gptnt_ray.cluster.actors.game import PAUSED
from gptnt_ray.cluster.actors.remote_seat import describe
from gptnt_ray.cluster.pools.actors import ManagedActor
from gptnt_ray.episode.events import Answer, Failure
from gptnt_ray.episode.journal import Journal
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.game.seat import PlayerRole


class Room:
    """Runs one episode on its actors. However it ends, every reply that can still be had goes to its journal."""

    def __init__(
        self, episode_id: str, episode: EpisodeSpec, game: ManagedActor, seat: Callable[[str], ManagedActor]
    ) -> None:
        """`seat` takes a place in an actor of the player with that name."""
        self.id, self.episode, self.game, self._seat = episode_id, episode, game, seat
        self._players = {role: seat(each.player) for role, each in episode.seats.items()}
        self._seats_taken = [*self._players.items()]
        self._is_paused = self._has_stopped = False
        self.people = episode.people
        """Those who are in it. They are free once its result is in, though a partner may still be answering."""

    async def play(self, past: Journal) -> Failure | None:
        """Play on from `past`, and say what cut the episode short."""
        if past.episode.end:
            self.people = set()
        handles = {role: player.handle for role, player in self._players.items()}
        try:
            failure: Failure | None = await self.game.call("play", self.episode, self.id, handles, past.events)
        except RayError as error:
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

    async def keep_late_replies(self, journal: Journal) -> None:
        """Wait for the calls that were in flight when the episode was cut short, and record their replies."""

        async def keep(role: PlayerRole) -> None:
            with suppress(RayError):
                late: Answer | None = await self._players[role].call("last_answer", (self.id, role))
                if late and (role, late.step) in journal.episode.in_flight:
                    journal.answer(late)

        roles = {role for role, _ in journal.episode.in_flight}
        await asyncio.gather(*map(keep, roles & self._players.keys()))

    async def leave(self, *, was_cut_short: bool) -> None:
        """Free the seats and the room. After a fault, first find out which of its actors have died."""
        actors = (self.game, *self._players.values())
        for role, player in self._seats_taken:
            player.tell("leave", (self.id, role))
        if was_cut_short and not self._is_paused:
            await asyncio.gather(*(actor.check() for actor in actors))
        for actor in actors:
            actor.games -= 1
