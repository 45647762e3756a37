"""The actors of a run. Each is started when a game first needs it, so a node that joins is soon used."""

import asyncio
import math
import pickle
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import ray
from ray.exceptions import RayError

from gptnt_ray.cluster.actors.game import ActorHandle, GameActor
from gptnt_ray.cluster.actors.human import HumanActor
from gptnt_ray.cluster.actors.player import PlayerActor
from gptnt_ray.cluster.background import Tasks, answer
from gptnt_ray.cluster.batch import HumanSpec, PoolSpec, Rooms
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.limits.endpoint import Endpoint
from gptnt_ray.cluster.nodes import Node, Nodes, on
from gptnt_ray.cluster.serving.fleet import ReplicaManager, ReplicaSlot
from gptnt_ray.cluster.startup import GAME_RESOURCE
from gptnt_ray.config.errors import InputError
from gptnt_ray.models.limiter import Quota

_CONCURRENCY = 100_000  # far more than there can be calls, so that none ever queues


class ManagedActor:
    """One actor on one node, and the games that it holds."""

    def __init__(self, nodes: Nodes, node_id: str, kind: type, *arguments: object, resource: str | None = None) -> None:
        # Actors mostly wait for models, so they reserve no CPU, and any number of them can start.
        options: Any = ray.remote(kind).options(
            num_cpus=0,
            max_concurrency=_CONCURRENCY,
            resources={resource: 1} if resource else None,
            scheduling_strategy=on(node_id),
        )
        self.actor: ActorHandle = options.remote(*arguments)
        self.node_id = node_id
        self.games = 0
        self.is_gone = False
        self._nodes = nodes
        self._vigil = asyncio.create_task(self._expect(self.actor.live.remote()))

    async def check(self) -> None:
        """Find out now whether it has died, so that a replay is not sent to it."""
        await self._expect(self.actor.process_id.remote())

    def dismiss(self) -> None:
        self.is_gone = True
        self._vigil.cancel()
        ray.kill(self.actor)

    async def _expect(self, reference: object) -> None:
        try:
            await answer(reference)
        except RayError:
            if not self.is_gone:
                self._nodes.doubt(self.node_id)
                self.dismiss()


class GamePool:
    def __init__(self, rooms: Rooms, nodes: Nodes) -> None:
        self._rooms = rooms
        self._nodes = nodes
        self._is_launched = rooms.game.backend == "ktane" and not rooms.game.address
        self._per_actor = 1 if rooms.game.backend == "ktane" else rooms.per_actor
        self._displays: dict[ManagedActor, int | None] = {}
        if not self._open_nodes():
            raise InputError(
                f"the real game needs 1 {GAME_RESOURCE} resource, and the cluster has 0. Start each node that has the "
                f"""game with --resources='{{"{GAME_RESOURCE}": N}}', where N is how many it can show at once."""
            )

    @property
    def has_vacancy(self) -> bool:
        return bool(self._open_nodes())

    def take(self) -> ManagedActor:
        node = min(self._open_nodes(), key=lambda node: self._games_on(node) / node.cpus)
        posts = self._posts_on(node)
        post = min(posts, key=lambda post: post.games, default=None)
        # Rooms have an actor each while CPUs last, since one costs 60 MB and a second to start.
        most = self._per_actor or (1 if len(posts) < node.cpus else math.inf)
        if post is None or post.games >= most:
            post = self._start(node)
        post.games += 1
        return post

    def close(self) -> None:
        for post in self._displays:
            post.dismiss()

    def _start(self, node: Node) -> ManagedActor:
        in_use = Counter(self._displays[post] for post in self._posts_on(node))
        display = min(self._rooms.displays or [None], key=in_use.__getitem__)
        resource = GAME_RESOURCE if self._is_launched else None
        post = ManagedActor(self._nodes, node.id, GameActor, self._rooms.game, display, resource=resource)
        self._displays = {other: shown for other, shown in self._displays.items() if not other.is_gone}
        self._displays[post] = display
        return post

    def _open_nodes(self) -> list[Node]:
        nodes = self._nodes.usable.values()
        return [node for node in nodes if not self._is_launched or self._games_on(node) < node.real_games]

    def _posts_on(self, node: Node) -> list[ManagedActor]:
        return [post for post in self._displays if post.node_id == node.id and not post.is_gone]

    def _games_on(self, node: Node) -> int:
        return sum(post.games for post in self._posts_on(node))


_EXCHANGE_S = 0.25
# Well short of a whole core, since on the model clock a reply that waits for the CPU costs the bomb time.
_SATURATED = 0.6
_SMOOTHING = 0.1


@dataclass(frozen=True)
class Services:
    """What all players' actors share."""

    nodes: Nodes
    fleet: ReplicaManager
    budget: Budget
    tasks: Tasks


@dataclass(eq=False)
class _Copy:
    post: ManagedActor
    berth: ReplicaSlot | None
    cpu_share: float = 0


class PlayerPool:
    def __init__(self, order: PoolSpec, endpoint: Endpoint, services: Services) -> None:
        self.endpoint = endpoint
        self.served_as = order.served_as
        self._order = order
        self._services = services
        self._wanted = order.count
        self._copies: list[_Copy] = []

    @property
    def refusal(self) -> str | None:
        return self._services.fleet.failures.get(self.served_as or "") or self.endpoint.refusal

    def take(self) -> ManagedActor:
        """The least busy copy. A served model has copies beside each replica, so its replicas share the load too."""
        fleet, name = self._services.fleet, self.served_as
        berths: list[ReplicaSlot | None] = [*fleet.replicas(name)] if name else [None]
        self._copies = [copy for copy in self._copies if not copy.post.is_gone]
        self._grow_if_saturated()
        for berth in berths:
            each = math.ceil(self._wanted / (fleet.models[name].serving.replicas if name else 1))
            for _ in range(each - sum(copy.berth == berth for copy in self._copies)):
                self._start(berth)
        post = min((copy.post for copy in self._copies if copy.berth in berths), key=lambda post: post.games)
        post.games += 1
        return post

    async def settle(self) -> None:
        """Hear of the last calls' cost."""
        await asyncio.gather(*(self._exchange(copy) for copy in self._copies if not copy.post.is_gone))

    def close(self) -> None:
        for copy in self._copies:
            copy.post.dismiss()

    def _grow_if_saturated(self) -> None:
        cpus = sum(node.cpus for node in self._services.nodes.usable.values())
        if 0 < len(self._copies) < cpus and all(copy.cpu_share > _SATURATED for copy in self._copies):
            self._wanted = len(self._copies) + 1

    @cached_property
    def _pickled_kit(self) -> bytes:
        """By us and not by Ray, so that the actor is running before the model libraries are loaded."""
        return pickle.dumps(self._order.kit)

    def _start(self, berth: ReplicaSlot | None) -> None:
        nodes, crowd = self._services.nodes, Counter(copy.post.node_id for copy in self._copies)
        # Each player begins its round of the nodes elsewhere, or all first copies would share one.
        spread = sorted(nodes.usable, key=lambda node_id: hash((node_id, self._order.kit.recipe.source)))
        node_id = berth.node_id if berth else min(spread, key=lambda key: crowd[key] / nodes.usable[key].cpus)
        self._copies.append(copy := _Copy(ManagedActor(nodes, node_id, PlayerActor, self._pickled_kit), berth))
        self._services.tasks.start(self._tend(copy))

    async def _tend(self, copy: _Copy) -> None:
        while not copy.post.is_gone:
            await self._exchange(copy)
            await asyncio.sleep(_EXCHANGE_S)
            if self.served_as and self.served_as not in self._services.fleet.wave and not copy.post.games:
                await self._exchange(copy)
                copy.post.dismiss()
        self.endpoint.forget(copy)
        self._services.budget.forget(copy)

    async def _exchange(self, copy: _Copy) -> None:
        with suppress(RayError):  # its post notices
            traffic = await answer(copy.post.actor.exchange.remote(self._allowance(copy)))
            self.endpoint.hear(copy, traffic)
            self._services.budget.hear(copy, traffic)
            copy.cpu_share += _SMOOTHING * (traffic.cpu_share - copy.cpu_share)

    def _allowance(self, copy: _Copy) -> Quota:
        allowance = replace(self.endpoint.allow(copy), usd=self._services.budget.left_for(copy), refusal=self.refusal)
        if self.served_as is None or copy.berth is None:
            return allowance
        up = self._services.fleet.replicas(self.served_as)
        return replace(allowance, calls=allowance.calls if up else 0, replicas=(*up.values(),), home=up.get(copy.berth))


class HumanPool:
    def __init__(self, order: HumanSpec, nodes: Nodes, tasks: Tasks, note: Callable[[str], None]) -> None:
        self._order, self._nodes, self._tasks, self._note = order, nodes, tasks, note
        self._post: ManagedActor | None = None

    @property
    def is_seated(self) -> bool:
        return self._post is not None and self._post.games > 0

    def take(self) -> ManagedActor:
        if self._post is None or self._post.is_gone:
            self._post = ManagedActor(self._nodes, ray.get_runtime_context().get_node_id(), HumanActor, self._order)
            self._tasks.start(self._announce(self._post))
        self._post.games += 1
        return self._post

    async def settle(self) -> None:
        """Tell the page that the run is over."""
        if self._post and not self._post.is_gone:
            with suppress(RayError):
                await self._post.actor.close.remote()

    def close(self) -> None:
        if self._post:
            self._post.dismiss()

    async def _announce(self, post: ManagedActor) -> None:
        with suppress(RayError):  # its game fails, and says why
            self._note(f"{self._order.name} plays at http://localhost:{await post.actor.port.remote()}/")
