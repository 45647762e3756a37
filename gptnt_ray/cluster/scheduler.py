"""Keep every room busy. The driver hears of a game only when it ends."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Iterable

from ray.exceptions import RayError

from gptnt_ray.cluster.crew import Crew, Post
from gptnt_ray.cluster.game_actor import describe
from gptnt_ray.cluster.orders import GameOrder
from gptnt_ray.match.records import Failure, Play

_THE_GAME = "The game"
_PLAYS_PER_GAME = 3
_FAILED_GAMES_IN_A_ROW = 3


class Scheduler:
    def __init__(self, crew: Crew, orders: Iterable[GameOrder], keep: Callable[[GameOrder, list[Play]], None]) -> None:
        self._crew = crew
        # Long games first, so that no room is left playing alone at the end.
        self._queue = deque(sorted(orders, key=lambda order: -order.mission.time_limit))
        self._keep = keep
        self._failed_in_a_row = Counter[str]()
        self.stopped: dict[str, str] = {}
        """Players whose games were left unplayed, with the reason."""

    async def run(self) -> None:
        await self._crew.assemble()
        await asyncio.gather(*map(self._run_room, self._crew.rooms))

    async def _run_room(self, room: Post) -> None:
        while self._queue:
            order, plays = self._queue.popleft(), list[Play]()
            try:
                while self._is_worth_playing(order, plays):
                    plays.append(await self._play(order, room))
                    self._note(order, plays)
            finally:
                if plays:
                    self._keep(order, plays)

    def _is_worth_playing(self, order: GameOrder, plays: list[Play]) -> bool:
        if not self.stopped.keys().isdisjoint(_involved(order)):
            return False
        return len(plays) < _PLAYS_PER_GAME and not (plays and plays[-1].outcome)

    async def _play(self, order: GameOrder, room: Post) -> Play:
        copies = {}
        for role, seat in order.seats.items():
            copies[role] = self._crew.least_busy(seat.player)
            copies[role].games += 1
        try:
            play: Play = await room.actor.play.remote(order, {role: copy.actor for role, copy in copies.items()})
        except RayError as error:
            play = Play(failure=Failure(message=describe(error), remedy="replay"))
        for copy in copies.values():
            copy.games -= 1
        if play.failure:
            await asyncio.gather(*(post.revive() for post in (room, *copies.values())))
        return play

    def _note(self, order: GameOrder, plays: list[Play]) -> None:
        """Stop a player, or the game, whose fault no replay can mend, or who has failed several games in a row."""
        failure = plays[-1].failure
        if failure is None:
            for name in _involved(order):
                self._failed_in_a_row[name] = 0
            return
        name = _THE_GAME if failure.role is None else order.seats[failure.role].player
        self._failed_in_a_row[name] += len(plays) == _PLAYS_PER_GAME
        if failure.remedy == "stop" or self._failed_in_a_row[name] >= _FAILED_GAMES_IN_A_ROW:
            self.stopped.setdefault(name, failure.message)


def _involved(order: GameOrder) -> list[str]:
    return [_THE_GAME, *(seat.player for seat in order.seats.values())]
