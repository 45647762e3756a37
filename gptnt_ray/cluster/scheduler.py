"""Keep every room busy. The driver hears of a game only when it ends."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from time import monotonic
from typing import Protocol

from ray.exceptions import RayError

from gptnt_ray.cluster.actors.game import describe
from gptnt_ray.cluster.background import Tasks, answer
from gptnt_ray.cluster.batch import Batch
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.limits.endpoint import Endpoint, endpoints_of
from gptnt_ray.cluster.nodes import PATIENCE_S, Nodes
from gptnt_ray.cluster.pools import GamePool, HumanPool, ManagedActor, PlayerPool
from gptnt_ray.cluster.serving.replicas import ReplicaManager
from gptnt_ray.cluster.serving.waves import Gpus, Models, plan_waves
from gptnt_ray.cluster.startup import GAME_RESOURCE
from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.journal import EpisodeResult, Failure
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.game.seat import PlayerRole

_log = logging.getLogger(__name__)
_THE_GAME, _THE_RUN = "The game", "The run"
_EPISODES_PER_GAME = 3
_FAILED_GAMES_IN_A_ROW = 3
_TICK_S, _SETTLING_S = 0.2, 0.5


@dataclass(eq=False)
class QueuedGame:
    """An owed game, with its place in the batch and the results of its episodes so far."""

    position: int
    episode: EpisodeSpec
    results: list[EpisodeResult] = field(default_factory=list)

    @property
    def is_given_up(self) -> bool:
        """Whether it has had its last episode."""
        failure = self.results[-1].failure
        return len(self.results) == _EPISODES_PER_GAME or (failure is not None and failure.remedy == "fail")


class GameQueue:
    """The games still to play, in a queue for each setup, so that a slow model's games cannot take every room."""

    def __init__(self, episodes: Iterable[EpisodeSpec]) -> None:
        self._by_setup: dict[str, deque[QueuedGame]] = {}
        self.seated = Counter[str]()
        self.in_play = set[QueuedGame]()
        for position, episode in enumerate(episodes):
            self._by_setup.setdefault(episode.setup_id, deque()).append(QueuedGame(position, episode))

    @property
    def heads(self) -> list[QueuedGame]:
        """The next game of each setup."""
        return [games[0] for games in self._by_setup.values() if games]

    def begin(self, queued: QueuedGame) -> None:
        """Mark a game as in play."""
        self._by_setup[queued.episode.setup_id].remove(queued)
        self.seated.update(queued.episode.players)
        self.in_play.add(queued)

    def end(self, queued: QueuedGame, *, again: bool) -> None:
        """Mark a game as ended, and with `again` put it back at the front."""
        self.seated.subtract(queued.episode.players)
        self.in_play.remove(queued)
        if again:
            self._by_setup.setdefault(queued.episode.setup_id, deque()).appendleft(queued)

    def drop_setup(self, head: QueuedGame) -> Iterable[QueuedGame]:
        """Remove and return all waiting games of this one's setup."""
        return self._by_setup.pop(head.episode.setup_id)


class Recorder(Protocol):
    """Keeps a run's records for the scheduler."""

    stopped: dict[str, str]
    """What had games left unplayed, with the reason."""

    @property
    def can_record(self) -> bool:
        """Whether a game that ended now could be stored."""

    def record(self, episode: EpisodeSpec, results: list[EpisodeResult]) -> None:
        """Store a game that has finished or been given up."""

    def note(self, text: str) -> None:
        """Tell the user something."""

    def tick(self, running: int, endpoints: Sequence[Endpoint]) -> None:
        """Take the latest figures, a few times a second."""


class Scheduler:
    """Starts games as rooms, players and the budget allow, and restarts or gives up those that fail."""

    def __init__(self, batch: Batch, budget: Budget, recorder: Recorder) -> None:
        self._batch, self._budget, self._recorder = batch, budget, recorder
        self._queue = GameQueue(batch.episodes)
        self._nodes = Nodes(recorder.note)
        self._replicas = ReplicaManager(batch.served, self._nodes, recorder.note)
        self._tasks = Tasks()
        self._games = GamePool(batch.rooms, self._nodes)
        shared = self._nodes, self._replicas, budget, self._tasks
        endpoints = endpoints_of(batch.players, most_calls=2 * batch.rooms.count + len(batch.people))
        self._players = {name: PlayerPool(spec, endpoints[name], *shared) for name, spec in batch.players.items()}
        self._people = {n: HumanPool(spec, self._nodes, self._tasks, recorder.note) for n, spec in batch.people.items()}
        self._everyone: dict[str, PlayerPool | HumanPool] = {**self._players, **self._people}
        self._endpoints = list(dict.fromkeys(endpoints[n] for n, p in batch.players.items() if p.endpoint is not None))
        self._failed_in_a_row = Counter[str]()
        self._episode_numbers = count()
        self._a_game_ended = asyncio.Event()
        self._nodes_seen_at = monotonic()

    async def run(self) -> None:
        """Play the batch. Raises InputError if the cluster can never do so."""
        await survey(self._batch, self._nodes)
        self._tasks.start(self._nodes.watch())
        self._tasks.start(self._replicas.run(self._pairings_left))
        try:
            while True:
                self._tasks.raise_any_failure()
                self._a_game_ended.clear()
                self._drop_unplayable()
                self._fill_rooms()
                self._recorder.tick(len(self._queue.in_play), self._endpoints)
                if not self._queue.in_play and not (self._queue.heads and self._recorder.can_record):
                    return
                with suppress(TimeoutError):
                    async with asyncio.timeout(_TICK_S):
                        await self._a_game_ended.wait()
        finally:
            await self._shut_down()

    async def _shut_down(self) -> None:
        ending = self._tasks.cancel()  # first, or the games in play would be stored as failures
        self._games.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLING_S):
                await asyncio.gather(*(pool.finish() for pool in self._everyone.values()))
        for pool in self._everyone.values():
            pool.close()
        self._record_failed(self._queue.in_play)
        for head in self._queue.heads:
            self._record_failed(self._queue.drop_setup(head))
        await ending

    def _fill_rooms(self) -> None:
        queue = self._queue
        while self._games.has_vacancy and self._recorder.can_record:
            ready = (head for head in queue.heads if self._is_ready(head.episode))
            if (queued := min(ready, key=self._rank, default=None)) is None:
                return
            if self._budget.can_start(queued.episode):
                self._begin(queued)
            elif queue.in_play:  # a cheaper game may not go first, or the more expensive setups would never be played
                return
            else:
                left = max(0, self._budget.cap - self._budget.spent)
                self._recorder.stopped[_THE_RUN] = f"the ${left:.2f} left of budget_usd may not pay for another game."
                self._record_failed(queue.drop_setup(queued))

    def _rank(self, queued: QueuedGame) -> tuple[bool, int, int]:
        """Rank a game. First are those whose players are in the fewest games, and last those whose calls wait."""
        players = queued.episode.players
        is_held_up = any(self._players[name].endpoint.waiting for name in players - queued.episode.people)
        return is_held_up, max(self._queue.seated[name] for name in players), queued.position

    def _begin(self, queued: QueuedGame) -> None:
        episode_id = str(next(self._episode_numbers))
        _log.debug("Game %s begins: %s.", queued.episode.game_id[:8], queued.episode.mission.mission_key)
        self._queue.begin(queued)
        self._budget.open(episode_id, queued.episode)
        players = {role: self._everyone[seat.player].take() for role, seat in queued.episode.seats.items()}
        self._tasks.start(self._play(queued, episode_id, self._games.take(), players))

    async def _play(
        self, queued: QueuedGame, episode_id: str, game: ManagedActor, players: Mapping[PlayerRole, ManagedActor]
    ) -> None:
        episode, actors = queued.episode, (game, *players.values())
        handles = {role: player.handle for role, player in players.items()}
        try:
            result: EpisodeResult = await answer(game.handle.play.remote(episode, episode_id, handles))
        except RayError as error:
            result = EpisodeResult(failure=Failure(message=describe(error), remedy="restart"))
        _log.debug(
            "Game %s ended: %s", episode.game_id[:8], result.failure.message if result.failure else result.outcome
        )
        queued.results.append(result)
        self._budget.close(episode_id, episode, result)
        for role, player in players.items():
            player.handle.leave.remote((episode_id, role))
        if result.failure:
            await asyncio.gather(*(actor.check() for actor in actors))
        for actor in actors:
            actor.games -= 1
        self._stop_if_failing(queued)
        again = result.failure is not None and not queued.is_given_up
        self._queue.end(queued, again=again)
        if not again:
            self._recorder.record(episode, queued.results)
        self._a_game_ended.set()

    def _stop_if_failing(self, queued: QueuedGame) -> None:
        """Stop a player, or the game, whose fault no restart can mend, or who has failed several games in a row."""
        episode, failure = queued.episode, queued.results[-1].failure
        if failure is None:
            for name in (_THE_GAME, *episode.players):
                self._failed_in_a_row[name] = 0
            return
        name = _THE_GAME if failure.role is None else episode.seats[failure.role].player
        self._failed_in_a_row[name] += queued.is_given_up
        if failure.remedy == "stop" or self._failed_in_a_row[name] >= _FAILED_GAMES_IN_A_ROW:
            self._stop(name, failure.message)

    def _stop(self, name: str, reason: str) -> None:
        if name not in self._recorder.stopped:
            self._recorder.stopped[name] = reason
            self._recorder.note(f"No more games will start for {name.replace(_THE_GAME, 'anyone')}: {reason}")

    def _drop_unplayable(self) -> None:
        if self._games.has_vacancy or self._queue.in_play:
            self._nodes_seen_at = monotonic()
        elif monotonic() - self._nodes_seen_at > PATIENCE_S:
            self._stop(_THE_GAME, f"no node has been able to play for {PATIENCE_S} s.")
        for name, pool in self._players.items():
            if pool.refusal:
                self._stop(name, pool.refusal)
        for head in self._queue.heads:
            if not self._recorder.stopped.keys().isdisjoint((_THE_GAME, *head.episode.players)):
                self._record_failed(self._queue.drop_setup(head))

    def _record_failed(self, games: Iterable[QueuedGame]) -> None:
        for queued in games:
            if queued.results:
                self._recorder.record(queued.episode, queued.results)

    def _pairings_left(self) -> set[Models]:
        return {self._batch.served_for(queued.episode) for queued in (*self._queue.heads, *self._queue.in_play)}

    def _is_ready(self, episode: EpisodeSpec) -> bool:
        return self._has_room(episode) and all(map(self._can_serve_more, self._batch.served_for(episode)))

    def _has_room(self, episode: EpisodeSpec) -> bool:
        """Say whether a game can start. A person plays one at a time, and on the simulator takes no room."""
        rooms, in_play = self._batch.rooms, self._queue.in_play
        if any(self._queue.seated[name] for name in episode.people):
            return False
        if not self._people or rooms.game.backend != "simulator":
            return len(in_play) < rooms.count
        return bool(episode.people) or sum(not queued.episode.people for queued in in_play) < rooms.count

    def _can_serve_more(self, model: str) -> bool:
        """Say whether a model can take a game. Games stay on their replica, so the first one up may not take all."""
        if (share := self._replicas.share_up(model)) in (0, 1):
            return bool(share)
        playing = sum(model in self._batch.served_for(queued.episode) for queued in self._queue.in_play)
        return playing < share * self._batch.rooms.count


async def survey(batch: Batch, nodes: Nodes) -> list[Models]:
    """Check the nodes, and plan the waves of served models. Raises InputError if they can never play this batch."""
    await nodes.survey()
    if not GamePool(batch.rooms, nodes).has_vacancy:
        raise InputError(
            f"the real game needs 1 {GAME_RESOURCE} resource, and the cluster has 0. Start each node that has the "
            f"""game with --resources='{{"{GAME_RESOURCE}": N}}', where N is how many it can show at once."""
        )
    gpus = Gpus({name: model.serving for name, model in batch.served.items()}, nodes.gpus)
    return list(plan_waves(set(map(batch.served_for, batch.episodes)), gpus))
