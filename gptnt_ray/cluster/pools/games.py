"""The game actors of a run."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable

from gptnt_ray.cluster.actors.game import GameActor, News
from gptnt_ray.cluster.background import Tasks
from gptnt_ray.cluster.batch import Rooms
from gptnt_ray.cluster.nodes import Nodes
from gptnt_ray.cluster.pools.actors import EXCHANGE_S, ManagedActor, Pool, lack_cpu
from gptnt_ray.cluster.scaling.node_types import Node
from gptnt_ray.cluster.startup import GAME_RESOURCE
from gptnt_ray.episode.spec import EpisodeSpec

_ROOMS_THAT_SHARE = 32


class GamePool(Pool):
    """The game actors. Every 0.25 s the news of their games is collected, so no turn waits on us."""

    def __init__(self, rooms: Rooms, nodes: Nodes, tasks: Tasks, take_news: Callable[[News], None]) -> None:
        self._rooms, self._nodes, self._tasks, self._take_news = rooms, nodes, tasks, take_news
        self._collecting = defaultdict[ManagedActor, asyncio.Lock](asyncio.Lock)
        self._per_actor = 1 if rooms.game.backend == "ktane" else rooms.per_actor
        self._actors = []

    @property
    def has_vacancy(self) -> bool:
        """Whether any node can take another game."""
        return bool(self._open_nodes())

    def take(self) -> ManagedActor:
        """Choose or start the actor for one more game."""
        node = min(self._open_nodes(), key=lambda node: self._games_on(node) / node.cpus)
        actors = self._actors_on(node)
        actor = min(actors, key=lambda actor: actor.games, default=None)
        if actor is None or self._are_full(actors, node):
            actor = self._start(node)
        actor.games += 1
        return actor

    def start_ahead(self, games: int, first: EpisodeSpec) -> None:
        """Start the actors that this many games will need, so that they are ready when the preflight has passed."""
        earlier = set(self._actors)
        for actor in [self.take() for _ in range(games) if self.has_vacancy]:
            actor.games -= 1
        if self._rooms.game.backend == "simulator" and not first.own_modules:
            for actor in set(self._actors) - earlier:
                actor.tell("draw_ahead", first)

    async def collect(self, actor: ManagedActor) -> None:
        """Fetch an actor's news, one call at a time. A failed call ends the actor, so that no journal has a gap."""
        async with self._collecting[actor]:
            if not actor.is_gone and (news := await actor.expect(actor.handle.collect.remote())):
                self._take_news(news)
                actor.has_answered = True
                actor.note_cpu(news.cpu_share)

    async def _keep_collecting(self, actor: ManagedActor) -> None:
        while not actor.is_gone:
            if actor.games or not actor.has_answered:  # a pause ends an actor that has never answered
                await self.collect(actor)
            elif actor.is_leaving:
                actor.kill()
            await asyncio.sleep(EXCHANGE_S)

    def _are_full(self, actors: list[ManagedActor], node: Node) -> bool:
        """Rooms share an actor until it is busy. Each new one paints every sprite again, and sends smaller batches."""
        fewest = min(actor.games for actor in actors)
        if self._per_actor:
            return fewest >= self._per_actor
        return len(actors) < node.cpus if fewest >= _ROOMS_THAT_SHARE else fewest > 0 and lack_cpu(actors, [node])

    def _start(self, node: Node) -> ManagedActor:
        in_use = Counter(actor.display for actor in self._actors_on(node))
        display = min(self._rooms.displays or [None], key=in_use.__getitem__)
        resource = GAME_RESOURCE if self._rooms.are_launched else None
        actor = ManagedActor(self._nodes, node.id, GameActor, self._rooms.game, display, resource=resource)
        actor.display = display
        self._actors = [*self._alive(), actor]
        self._tasks.start(self._keep_collecting(actor))
        return actor

    def _open_nodes(self) -> list[Node]:
        nodes = (node for node in self._nodes.checked.values() if self._nodes.is_kept(node.id))
        return [node for node in nodes if not self._rooms.are_launched or self._games_on(node) < node.size.real_games]

    def _actors_on(self, node: Node) -> list[ManagedActor]:
        return [actor for actor in self._alive() if actor.node_id == node.id]

    def _games_on(self, node: Node) -> int:
        return sum(actor.games for actor in self._actors_on(node))
