"""Keep every room busy, and let each game go on after whatever cuts it short."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from time import monotonic
from typing import Protocol

from gptnt_ray.cluster.actors.game import News
from gptnt_ray.cluster.admission import Admission
from gptnt_ray.cluster.background import Tasks
from gptnt_ray.cluster.batch import Batch
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.limits.endpoint import Endpoint, endpoints_of
from gptnt_ray.cluster.nodes import PATIENCE_S, Nodes
from gptnt_ray.cluster.pools.games import GamePool
from gptnt_ray.cluster.pools.players import HumanPool, PlayerPool
from gptnt_ray.cluster.preflights import Preflights
from gptnt_ray.cluster.queue import GameQueue, QueuedGame
from gptnt_ray.cluster.room import Room
from gptnt_ray.cluster.scaling.scaler import Scaler
from gptnt_ray.cluster.scaling.survey import survey
from gptnt_ray.cluster.serving.replicas import ReplicaManager
from gptnt_ray.episode.events import Failure
from gptnt_ray.episode.journal import Journal
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.game.game import Outcome
from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.limiter import OUT_OF_MONEY
from gptnt_ray.results.finished import FinishedGame
from gptnt_ray.results.records import StoredGame

_log = logging.getLogger(__name__)
_THE_GAME, _THE_RUN = "The game", "The run"
_RESERVING = "Raise it to go on: each call reserves the price of all its max_tokens."
_LOST_ACTOR = Failure(message="an actor was lost.", remedy="resume")  # with the last news of a game that it finished
_FAULTS_IN_A_ROW = 3
_FAILED_GAMES_IN_A_ROW = 3
_TICK_S = 0.2
_STARTS_AT_ONCE = 64  # thousands would hold up the quotas and journals of those in play
_LAST_CALLS_S = 20  # Slurm and Kubernetes kill 30 s after their SIGTERM


class Recorder(Protocol):
    """Keeps a run's records for the scheduler."""

    stopped: dict[str, str]
    """What had games left unplayed, with the reason."""

    @property
    def can_record(self) -> bool:
        """Whether more turns can be kept."""

    @property
    def is_waiting(self) -> bool:
        """Whether what keeps turns from being recorded, if anything, may still pass."""

    def make_room(self, games: int) -> None:
        """Get ready for this many games in play. If that fails, `can_record` says so."""

    @property
    def planned(self) -> Callable[[str], StoredGame]:
        """Gives the game with an id, with no plays."""

    def journal(self, game_id: str) -> Journal:
        """Read a game's journal. What is appended to it is stored."""

    def add(self, lines: Mapping[str, bytes], blocks: Mapping[str, bytes]) -> None:
        """Store new lines of journals, by game id, and the blocks that they name."""

    def finish(self, episode: EpisodeSpec, game: FinishedGame) -> None:
        """Store a game that was played to its end."""

    def record_failure(self, episode: EpisodeSpec, outcome: Outcome | None, failure: Failure, *, again: bool) -> None:
        """Take a game whose episode was cut short. It has an `outcome` if that came after the end of its bomb."""

    def note_served(self, player: str, served: Served) -> None:
        """Keep what answers under a player's name."""

    def note(self, text: str) -> None:
        """Tell the user something."""

    def tick(self, playing: Sequence[str], endpoints: Sequence[Endpoint]) -> None:
        """Take the ids of the games in play and the latest figures, a few times a second."""


class Scheduler:
    """Starts games as rooms, players and the budget allow, and resumes or gives up those that are cut short."""

    def __init__(self, batch: Batch, budget: Budget, recorder: Recorder) -> None:
        self._batch, self._budget, self._recorder = batch, budget, recorder
        self._queue = GameQueue(batch.episodes)
        self._nodes = Nodes(recorder.note)
        self._replicas = ReplicaManager(batch.served, self._nodes, recorder.note)
        self._tasks = Tasks()
        self._rooms: dict[str, Room] = {}
        self._games = GamePool(batch.rooms, self._nodes, self._tasks, self._take_news)
        shared = self._nodes, self._replicas, budget, self._tasks
        endpoints = endpoints_of(batch.players, most_calls=2 * batch.rooms.count + len(batch.people))
        self._players = {name: PlayerPool(spec, endpoints[name], *shared) for name, spec in batch.players.items()}
        self._people = {n: HumanPool(spec, self._nodes, self._tasks, recorder.note) for n, spec in batch.people.items()}
        self._everyone: dict[str, PlayerPool | HumanPool] = {**self._players, **self._people}
        self._endpoints = list(dict.fromkeys(endpoints[n] for n, p in batch.players.items() if p.endpoint is not None))
        self._preflights = Preflights(batch, self._players, self._tasks, self._preflight_passed, self._preflight_failed)
        rooms = self._rooms.values()
        self._admission = Admission(batch, self._queue, endpoints, self._replicas, self._preflights, rooms)
        self._scaler = Scaler(
            batch, self._queue, self._nodes, self._replicas, self._games, self._players, self._admission.rooms_wanted
        )
        self._failed_in_a_row = Counter[str]()
        self._episode_numbers = count()
        self._may_start_more = asyncio.Event()
        self._is_stopping = False
        self._nodes_seen_at = monotonic()

    async def run(self, must_hurry: Callable[[], bool] = lambda: False) -> None:
        """Play the batch. Raises InputError if the cluster can never do so.

        If it is cancelled, it pauses its games and waits a while for their calls in flight, unless it `must_hurry`.
        """
        await survey(self._batch, self._nodes)
        self._tasks.start(self._nodes.watch())
        self._tasks.start(self._scaler.run())
        try:
            while True:
                self._tasks.raise_any_failure()
                self._fill_rooms()
                if not self._recorder.can_record:  # a real game plays on, since a pause would lose it
                    for room in (room for room in self._rooms.values() if room.episode.is_restorable):
                        room.pause()
                may_go_on = self._recorder.can_record or self._recorder.is_waiting
                if not self._queue.in_play and not (self._queue.heads and may_go_on):
                    return
                await self._tick()
        finally:
            await self._shut_down(must_hurry)

    async def _tick(self) -> None:
        self._recorder.tick([queued.episode.game_id for queued in self._queue.in_play], self._endpoints)
        with suppress(TimeoutError):
            async with asyncio.timeout(_TICK_S):
                await self._may_start_more.wait()
        self._may_start_more.clear()

    async def _shut_down(self, must_hurry: Callable[[], bool]) -> None:
        began, self._is_stopping = monotonic(), True
        try:
            while self._rooms and monotonic() - began < _LAST_CALLS_S and not must_hurry():
                for room in self._rooms.values():
                    room.pause()
                await self._tick()
        finally:
            has_lost_calls = bool(self._rooms or self._preflights.running)
            ending = self._tasks.cancel()
            self._games.close()
            await asyncio.gather(
                *(pool.finish(must_hurry=has_lost_calls) for pool in self._players.values()),
                *(pool.finish() for pool in self._people.values()),
            )
            self._budget.spent += self._budget.in_flight if has_lost_calls else 0
            for pool in self._everyone.values():
                pool.close()
            await ending

    def _fill_rooms(self) -> None:
        self._drop_unplayable()
        for _ in range(_STARTS_AT_ONCE):
            if not (self._games.has_vacancy and self._recorder.can_record and (queued := self._admission.next_game())):
                return
            if not self._budget.can_start(queued.episode):
                return  # a cheaper game may not go first, or the more expensive setups would never be played
            if not self._preflights.start_any_due(queued.episode.players):
                self._begin(queued)
            elif not self._batch.rooms.are_launched:
                games = min(self._admission.rooms_wanted(), len(self._batch.episodes), _STARTS_AT_ONCE)
                self._games.start_ahead(games, queued.episode)
        asyncio.get_running_loop().call_soon(self._may_start_more.set)

    def _preflight_passed(self, name: str, served: Served, cautions: list[str]) -> None:
        self._recorder.note_served(name, served)
        for caution in cautions:
            self._recorder.note(f"Note: {caution}")
        self._may_start_more.set()

    def _preflight_failed(self, name: str, fault: SeatError) -> None:
        if fault.action == "pause":
            self._budget.is_used_up = True
        else:
            self._stop(name, fault.message)

    def _begin(self, queued: QueuedGame) -> None:
        self._recorder.make_room(len(self._rooms) + 1)
        if not self._recorder.can_record:
            return
        episode_id, episode = str(next(self._episode_numbers)), queued.episode
        _log.debug("Game %s begins: %s.", episode.game_id[:8], episode.mission.mission_key)
        self._queue.begin(queued)
        self._admission.begin(episode)
        self._budget.open(episode_id, episode)
        room = Room(episode_id, episode, self._games.take(), lambda name: self._everyone[name].take())
        self._rooms[episode_id] = room
        self._tasks.start(self._play(queued, room))

    def _take_news(self, news: News) -> None:
        rooms = self._rooms
        self._recorder.add({rooms[key].episode.game_id: bytes(lines) for key, lines in news.lines.items()}, news.blocks)
        for episode_id in news.ended:
            rooms[episode_id].people = set()
        for episode_id, finished in news.finished.items():
            rooms[episode_id].finished = finished
        for episode_id, role in news.lost_seats:
            self._tasks.start(rooms[episode_id].reseat(role))

    async def _play(self, queued: QueuedGame, room: Room) -> None:
        game_id = queued.episode.game_id
        try:
            failure = await room.play(self._recorder.planned(game_id), self._recorder.journal(game_id))
            await self._games.collect(room.game)
            if room.may_play_on:
                room.game.kill()
            if finished := room.finished:
                await room.leave(was_cut_short=failure is not None)
                self._finish(queued, room, finished)
            else:
                await self._cut_short(queued, room, failure or _LOST_ACTOR)
        finally:
            del self._rooms[room.id]
        if not self._rooms:
            self._may_start_more.set()
        elif not self._is_stopping:  # with no tick, since that goes over all games in play
            self._fill_rooms()

    def _finish(self, queued: QueuedGame, room: Room, game: FinishedGame) -> None:
        episode = queued.episode
        _log.debug("Game %s ended: it is finished.", episode.game_id[:8])
        self._budget.finish(room.id, episode, game.paid_usd - room.usd_before, game.cost)
        for name in (_THE_GAME, *episode.players):
            self._failed_in_a_row[name] = 0
        self._end(queued, again=False)
        self._recorder.finish(episode, game)

    async def _cut_short(self, queued: QueuedGame, room: Room, failure: Failure) -> None:
        episode = queued.episode
        ending = await room.wind_up(self._recorder.journal(episode.game_id), failure)
        await room.leave(was_cut_short=True)
        _log.debug("Game %s ended: %s", episode.game_id[:8], failure.message)
        self._budget.close(room.id, episode, ending.usd, ending.result)
        if episode.is_restorable and ending.has_new_replies:
            queued.faults = 0
        self._end(queued, again=(again := self._goes_on(queued, failure)))
        self._recorder.record_failure(episode, ending.result.outcome, failure, again=again)

    def _end(self, queued: QueuedGame, *, again: bool) -> None:
        self._queue.end(queued, again=again)
        self._admission.end(queued.episode)

    def _goes_on(self, queued: QueuedGame, failure: Failure) -> bool:
        """Decide whether a game is queued again. Stop a player, or the game, that cannot work or keeps failing."""
        episode = queued.episode
        if failure.remedy == "pause":
            self._budget.is_used_up |= failure.message == OUT_OF_MONEY
            return True
        queued.faults += 1
        is_given_up = failure.remedy == "fail" or queued.faults == _FAULTS_IN_A_ROW
        name = _THE_GAME if failure.role is None else episode.seats[failure.role].player
        self._failed_in_a_row[name] += is_given_up
        if failure.remedy == "stop" or self._failed_in_a_row[name] >= _FAILED_GAMES_IN_A_ROW:
            self._stop(name, failure.message)
        return not is_given_up and failure.remedy != "stop"

    def _stop(self, name: str, reason: str) -> None:
        if name not in self._recorder.stopped:
            self._recorder.stopped[name] = reason
            self._recorder.note(f"No more games will start for {name.replace(_THE_GAME, 'anyone')}: {reason}")

    def _drop_unplayable(self) -> None:
        if self._scaler.refusal:
            self._stop(_THE_GAME, self._scaler.refusal)
        elif self._games.has_vacancy or self._queue.in_play or self._scaler.wanted:
            self._nodes_seen_at = monotonic()
        elif monotonic() - self._nodes_seen_at > PATIENCE_S:
            self._stop(_THE_GAME, f"no node has been able to play for {PATIENCE_S} s.")
        for name, pool in self._players.items():
            if pool.refusal:
                self._stop(name, pool.refusal)
        for head in self._queue.heads:
            if not self._recorder.stopped.keys().isdisjoint((_THE_GAME, *head.episode.players)):
                self._queue.drop_setup(head)
            elif not (self._queue.in_play or self._budget.can_start(head.episode)):  # before its model is loaded
                left = max(0, self._budget.cap - self._budget.spent)
                reason = f"the ${left:.2f} left of budget_usd cannot pay for more. {_RESERVING}"
                self._recorder.stopped[_THE_RUN] = reason
                self._queue.drop_setup(head)
