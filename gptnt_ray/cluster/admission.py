"""Choose the game that starts next, if there is room for one."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from gptnt_ray.cluster.batch import Batch, RoomLimit
from gptnt_ray.cluster.limits.auto_rooms import AutoRooms
from gptnt_ray.cluster.limits.endpoint import Endpoint
from gptnt_ray.cluster.preflights import Preflights
from gptnt_ray.cluster.queue import GameQueue, QueuedGame
from gptnt_ray.cluster.room import Room
from gptnt_ray.cluster.serving.replicas import ReplicaManager
from gptnt_ray.episode.spec import EpisodeSpec


class Admission:
    """Shares the rooms among the players, as far as their models are ready."""

    def __init__(
        self,
        batch: Batch,
        queue: GameQueue,
        endpoints: Mapping[str, Endpoint],
        replicas: ReplicaManager,
        preflights: Preflights,
        rooms: Collection[Room],
    ) -> None:
        """`endpoints` are by player, and `rooms` is a view of those in play."""
        self._batch, self._queue, self._endpoints = batch, queue, endpoints
        self._replicas, self._preflights, self._rooms = replicas, preflights, rooms
        self._auto = AutoRooms(batch, endpoints) if batch.rooms.is_auto else None
        self._by_model = Counter[str]()
        self._rooms_taken = 0

    def rooms_wanted(self) -> int:
        """Give the number of games that the cluster should have CPUs for."""
        return self._auto.wanted if self._auto else self._batch.rooms.count

    def begin(self, episode: EpisodeSpec) -> None:
        """Count a game as in play."""
        self._count(episode, 1)

    def end(self, episode: EpisodeSpec) -> None:
        """Count a game as ended."""
        self._count(episode, -1)

    def next_game(self) -> QueuedGame | None:
        """Give the game to start now, if any."""
        if not (heads := self._queue.heads):  # the limit on all games then stays the last one that mattered
            return None
        if self._auto:
            nodes = self._replicas.nodes
            self._auto.fit(
                sum(node.cpus for node in nodes.usable.values()), sum(nodes.memory.get(key, 0) for key in nodes.usable)
            )
        if self._keeps_the_rest_free():
            return None
        ready = (head for head in heads if self._is_ready(head.episode))
        return self._first_within_limits(self._auto, ready) if self._auto else min(ready, key=self._rank, default=None)

    @property
    def _limit(self) -> int:
        return self._auto.total.limit if self._auto else self._batch.rooms.count

    def _count(self, episode: EpisodeSpec, change: int) -> None:
        for model in self._batch.served_for(episode):
            self._by_model[model] += change
        if self._takes_a_room(episode):
            self._rooms_taken += change
            if self._auto:
                self._auto.count(episode, change)

    def _takes_a_room(self, episode: EpisodeSpec) -> bool:
        return not episode.people or self._batch.rooms.game.backend != "simulator"

    def _keeps_the_rest_free(self) -> bool:
        """Say whether the free rooms are the share of players in their preflight, so that no other takes them all."""
        kept = self._limit * len(self._preflights.running) // (len(self._batch.players) + len(self._batch.people))
        return kept > 0 and len(self._queue.in_play) + kept >= self._limit

    def _rank(self, queued: QueuedGame) -> tuple[bool, bool, int, int]:
        """Rank a game. First is one that a person is in the middle of, and then those whose players are in the fewest.

        Last are those whose calls wait.
        """
        players, is_awaited = queued.episode.players, bool(queued.is_begun and queued.episode.people)
        is_held_up = any(self._endpoints[name].waiting for name in players - queued.episode.people)
        return not is_awaited, is_held_up, max(self._queue.seated[name] for name in players), queued.position

    def _first_within_limits(self, auto: AutoRooms, games: Iterable[QueuedGame]) -> QueuedGame | None:
        """Choose the earliest game of the endpoints that have the fewest games together, as far as they have room.

        A game that waits for one endpoint keeps a room at its other, or the two might never have one at the same time.
        """

        def rank(queued: QueuedGame) -> tuple[bool, int, int]:
            is_awaited = queued.is_begun and queued.episode.people
            return not is_awaited, auto.games_like(queued.episode), queued.position

        kept = set[RoomLimit]()
        for queued in sorted(games, key=rank):
            limits = auto.limits_of(queued.episode)
            if not self._takes_a_room(queued.episode) or all(n.playing + (n in kept) < n.limit for n in limits):
                return queued
            kept |= limits
        return None

    def _is_ready(self, episode: EpisodeSpec) -> bool:
        if not self._preflights.running.isdisjoint(episode.players):
            return False
        models = self._batch.served_for(episode)
        return self._has_room(episode) and self._replicas.is_due(models) and all(map(self._can_serve_more, models))

    def _has_room(self, episode: EpisodeSpec) -> bool:
        """Say whether a game can start. A person plays one at a time, and on the simulator takes no room."""
        if (people := episode.people) and any(people & room.people for room in self._rooms):
            return False
        return not self._takes_a_room(episode) or self._rooms_taken < self._limit

    def _can_serve_more(self, model: str) -> bool:
        """Say whether a model can take a game. Games stay on their replica, so the first one up may not take all."""
        if (share := self._replicas.share_up(model)) in (0, 1):
            return bool(share)
        return self._by_model[model] < share * self._batch.rooms.count
