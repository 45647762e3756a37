"""Choose the game that starts next, if there is room for one."""

from collections.abc import Collection, Mapping

from gptnt_ray.cluster.batch import Batch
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

    def rooms_wanted(self) -> int:
        """Give the number of games that the cluster should have CPUs for."""
        return self._batch.rooms.count

    def next_game(self) -> QueuedGame | None:
        """Give the game to start now, if any."""
        if self._keeps_the_rest_free():
            return None
        return min((head for head in self._queue.heads if self._is_ready(head.episode)), key=self._rank, default=None)

    def _keeps_the_rest_free(self) -> bool:
        """Say whether the free rooms are the share of players in their preflight, so that no other takes them all."""
        batch = self._batch
        kept = batch.rooms.count * len(self._preflights.running) // (len(batch.players) + len(batch.people))
        return kept > 0 and len(self._queue.in_play) + kept >= batch.rooms.count

    def _rank(self, queued: QueuedGame) -> tuple[bool, bool, int, int]:
        """Rank a game. First is one that a person is in the middle of, and then those whose players are in the fewest.

        Last are those whose calls wait.
        """
        players, is_awaited = queued.episode.players, bool(queued.is_begun and queued.episode.people)
        is_held_up = any(self._endpoints[name].waiting for name in players - queued.episode.people)
        return not is_awaited, is_held_up, max(self._queue.seated[name] for name in players), queued.position

    def _is_ready(self, episode: EpisodeSpec) -> bool:
        if not self._preflights.running.isdisjoint(episode.players):
            return False
        return self._has_room(episode) and all(map(self._can_serve_more, self._batch.served_for(episode)))

    def _has_room(self, episode: EpisodeSpec) -> bool:
        """Say whether a game can start. A person plays one at a time, and on the simulator takes no room."""
        rooms, in_play = self._batch.rooms, self._queue.in_play
        if (people := episode.people) and any(people & room.people for room in self._rooms):
            return False
        if not self._batch.people or rooms.game.backend != "simulator":
            return len(in_play) < rooms.count
        return bool(people) or sum(not queued.episode.people for queued in in_play) < rooms.count

    def _can_serve_more(self, model: str) -> bool:
        """Say whether a model can take a game. Games stay on their replica, so the first one up may not take all."""
        if (share := self._replicas.share_up(model)) in (0, 1):
            return bool(share)
        playing = sum(model in self._batch.served_for(queued.episode) for queued in self._queue.in_play)
        return playing < share * self._batch.rooms.count
