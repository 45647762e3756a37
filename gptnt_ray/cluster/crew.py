"""The run's actors, each replaced by a fresh one if it dies."""

import asyncio
import math
from collections.abc import Mapping
from itertools import cycle, islice
from typing import Any

import ray
from ray.exceptions import RayError

from gptnt_ray.cluster.game_actor import ActorHandle, GameActor
from gptnt_ray.cluster.launcher import GAME_RESOURCE
from gptnt_ray.cluster.orders import Rooms
from gptnt_ray.cluster.player_actor import PlayerActor
from gptnt_ray.players.host import PlayerKit


class Post:
    """A place for one actor."""

    def __init__(self, actor_class: type, concurrency: int, *arguments: object, resource: str | None = None) -> None:
        # Actors mostly wait for models, so they reserve no CPU, and any number of them can start.
        self._class: Any = ray.remote(actor_class).options(
            num_cpus=0, max_concurrency=concurrency, resources={resource: 1} if resource else None
        )
        self._arguments = arguments
        self.games = 0
        self.actor: ActorHandle = self._class.remote(*arguments)

    async def revive(self) -> None:
        actor = self.actor
        try:
            await actor.process_id.remote()
        except RayError:
            if actor is self.actor:  # or another room has already replaced it
                self.dismiss()
                self.actor = self._class.remote(*self._arguments)

    def dismiss(self) -> None:
        ray.kill(self.actor)


class Crew:
    def __init__(self, layout: Rooms, players: Mapping[str, tuple[PlayerKit, int]]) -> None:
        """`players` gives each name's kit and its number of copies."""
        rooms, is_real = layout.count, layout.game.backend == "ktane"
        sharing = 1 if is_real else layout.per_actor or math.ceil(rooms / max(1, ray.cluster_resources().get("CPU", 1)))
        concurrency = 8 * rooms  # far more than there can be calls, so that none ever queues
        self._copies = {
            name: [Post(PlayerActor, concurrency, kit) for _ in range(count)] for name, (kit, count) in players.items()
        }
        hosts = [
            Post(GameActor, concurrency, layout.game, display, resource=GAME_RESOURCE if is_real else None)
            for display in islice(cycle(layout.displays or [None]), math.ceil(rooms / sharing))
        ]
        self.rooms = [hosts[room % len(hosts)] for room in range(rooms)]
        self.posts = [*hosts, *(copy for copies in self._copies.values() for copy in copies)]

    def least_busy(self, player: str) -> Post:
        return min(self._copies[player], key=lambda copy: copy.games)

    async def assemble(self) -> None:
        await asyncio.gather(*(post.revive() for post in self.posts))

    def close(self) -> None:
        for post in self.posts:
            post.dismiss()
