"""The actors of a run. Each is started when a game first needs it, so a node that joins is soon used."""

import asyncio
import logging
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
from gptnt_ray.cluster.actors.player import HumanActor, PlayerActor
from gptnt_ray.cluster.background import Tasks, answer
from gptnt_ray.cluster.batch import PoolSpec, Rooms
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.limits.endpoint import Endpoint
from gptnt_ray.cluster.nodes import Node, Nodes, on
from gptnt_ray.cluster.serving.replicas import ReplicaManager, ReplicaSlot
from gptnt_ray.cluster.startup import GAME_RESOURCE
from gptnt_ray.config.errors import InputError
from gptnt_ray.models.limiter import Quota

_CONCURRENCY = 100_000  # far more than there can be calls, so that none ever queues


_log = logging.getLogger(__name__)


class ManagedActor:
    """An actor on one node, as the driver knows it: whether it lives, and how many games it holds."""

    def __init__(self, nodes: Nodes, node_id: str, kind: type, *arguments: object, resource: str | None = None) -> None:
        # Actors mostly wait for models, so they reserve no CPU, and any number of them can start.
        options: Any = ray.remote(kind).options(
            num_cpus=0,
            max_concurrency=_CONCURRENCY,
            resources={resource: 1} if resource else None,
            scheduling_strategy=on(node_id),
        )
        self.handle: ActorHandle = options.remote(*arguments)
        _log.debug("Starting a %s on node %s.", kind.__name__, node_id[:8])
        self.node_id = node_id
        self.games = 0
        self.is_gone = False
        self._nodes = nodes
        self._watcher = asyncio.create_task(self._expect(self.handle.live.remote()))

    async def check(self) -> None:
        """Find out now whether it has died, so that a restarted game is not sent to it."""
        await self._expect(self.handle.process_id.remote())

    def kill(self) -> None:
        """End the actor."""
        self.is_gone = True
        self._watcher.cancel()
        ray.kill(self.handle)

    async def _expect(self, reference: object) -> None:
        try:
            await answer(reference)
        except RayError:
            if not self.is_gone:
                self._nodes.recheck(self.node_id)
                self.kill()


class GamePool:
    """The game actors."""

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
        """Whether any node can take another game."""
        return bool(self._open_nodes())

    def take(self) -> ManagedActor:
        """Choose or start the actor for one more game."""
        node = min(self._open_nodes(), key=lambda node: self._games_on(node) / node.cpus)
        actors = self._actors_on(node)
        actor = min(actors, key=lambda actor: actor.games, default=None)
        # Rooms have an actor each while CPUs last, since one costs 60 MB and a second to start.
        most = self._per_actor or (1 if len(actors) < node.cpus else math.inf)
        if actor is None or actor.games >= most:
            actor = self._start(node)
        actor.games += 1
        return actor

    def close(self) -> None:
        """End them all."""
        for actor in self._displays:
            actor.kill()

    def _start(self, node: Node) -> ManagedActor:
        in_use = Counter(self._displays[actor] for actor in self._actors_on(node))
        display = min(self._rooms.displays or [None], key=in_use.__getitem__)
        resource = GAME_RESOURCE if self._is_launched else None
        actor = ManagedActor(self._nodes, node.id, GameActor, self._rooms.game, display, resource=resource)
        self._displays = {other: shown for other, shown in self._displays.items() if not other.is_gone}
        self._displays[actor] = display
        return actor

    def _open_nodes(self) -> list[Node]:
        nodes = self._nodes.usable.values()
        return [node for node in nodes if not self._is_launched or self._games_on(node) < node.real_games]

    def _actors_on(self, node: Node) -> list[ManagedActor]:
        return [actor for actor in self._displays if actor.node_id == node.id and not actor.is_gone]

    def _games_on(self, node: Node) -> int:
        return sum(actor.games for actor in self._actors_on(node))


_EXCHANGE_S = 0.25
# Well short of a whole core, since on the model clock a reply that waits for the CPU costs the bomb time.
_SATURATED = 0.6
_SMOOTHING = 0.1


@dataclass(frozen=True)
class Services:
    """What all players' pools share."""

    nodes: Nodes
    replicas: ReplicaManager
    budget: Budget
    tasks: Tasks


@dataclass(eq=False)
class _Copy:
    actor: ManagedActor
    slot: ReplicaSlot | None
    cpu_share: float = 0


class PlayerPool:
    """One player's actors. Every 0.25 s each reports its usage and gets a new quota, so no call waits on us."""

    def __init__(self, spec: PoolSpec, endpoint: Endpoint, services: Services) -> None:
        self.endpoint = endpoint
        self.served_as = spec.server
        self._spec = spec
        self._services = services
        self._wanted = spec.count
        self._copies: list[_Copy] = []

    @property
    def refusal(self) -> str | None:
        """Why the player can make no more calls, if so."""
        return self._services.replicas.failures.get(self.served_as or "") or self.endpoint.refusal

    def take(self) -> ManagedActor:
        """Choose the least busy actor. A served model has some beside each replica, so its replicas share the load."""
        replicas, name = self._services.replicas, self.served_as
        slots: list[ReplicaSlot | None] = [*replicas.replicas(name)] if name else [None]
        self._copies = [copy for copy in self._copies if not copy.actor.is_gone]
        self._grow_if_saturated()
        for slot in slots:
            each = math.ceil(self._wanted / (replicas.models[name].serving.replicas if name else 1))
            for _ in range(each - sum(copy.slot == slot for copy in self._copies)):
                self._start(slot)
        actor = min((copy.actor for copy in self._copies if copy.slot in slots), key=lambda actor: actor.games)
        actor.games += 1
        return actor

    async def finish(self) -> None:
        """Collect the cost of the last calls."""
        await asyncio.gather(*(self._exchange(copy) for copy in self._copies if not copy.actor.is_gone))

    def close(self) -> None:
        """End them all."""
        for copy in self._copies:
            copy.actor.kill()

    def _grow_if_saturated(self) -> None:
        cpus = sum(node.cpus for node in self._services.nodes.usable.values())
        if 0 < len(self._copies) < cpus and all(copy.cpu_share > _SATURATED for copy in self._copies):
            self._wanted = len(self._copies) + 1

    @cached_property
    def _pickled_spec(self) -> bytes:
        """By us and not by Ray, so that the actor is running before the model libraries are loaded."""
        return pickle.dumps(replace(self._spec, client=None))

    def _start(self, slot: ReplicaSlot | None) -> None:
        nodes, per_node = self._services.nodes, Counter(copy.actor.node_id for copy in self._copies)
        # Each player begins its round of the nodes elsewhere, or all first copies would share one.
        spread = sorted(nodes.usable, key=lambda node_id: hash((node_id, self._spec.name)))
        node_id = slot.node_id if slot else min(spread, key=lambda key: per_node[key] / nodes.usable[key].cpus)
        self._copies.append(copy := _Copy(ManagedActor(nodes, node_id, PlayerActor, self._pickled_spec), slot))
        self._services.tasks.start(self._keep_exchanging(copy))

    async def _keep_exchanging(self, copy: _Copy) -> None:
        while not copy.actor.is_gone:
            await self._exchange(copy)
            await asyncio.sleep(_EXCHANGE_S)
            if self.served_as and self.served_as not in self._services.replicas.wave and not copy.actor.games:
                await self._exchange(copy)
                copy.actor.kill()
        self.endpoint.forget(copy)
        self._services.budget.forget(copy)

    async def _exchange(self, copy: _Copy) -> None:
        with suppress(RayError):  # its ManagedActor notices
            report = await answer(copy.actor.handle.exchange.remote(self._quota(copy)))
            if report.latest_fault:
                _log.debug("A call of %s failed: %s", self._spec.name, report.latest_fault)
            self.endpoint.note_report(copy, report)
            self._services.budget.note_report(copy, report)
            copy.cpu_share += _SMOOTHING * (report.cpu_share - copy.cpu_share)

    def _quota(self, copy: _Copy) -> Quota:
        quota = replace(self.endpoint.quota_for(copy), usd=self._services.budget.left_for(copy), refusal=self.refusal)
        if self.served_as is None or copy.slot is None:
            return quota
        up = self._services.replicas.replicas(self.served_as)
        return replace(quota, calls=quota.calls if up else 0, replicas=(*up.values(),), home=up.get(copy.slot))


class HumanPool:
    """One person's actor. It is on the driver's own node, since its page is served on loopback."""

    def __init__(self, spec: PoolSpec, nodes: Nodes, tasks: Tasks, note: Callable[[str], None]) -> None:
        self._spec, self._nodes, self._tasks, self._note = spec, nodes, tasks, note
        self._actor: ManagedActor | None = None

    @property
    def is_seated(self) -> bool:
        return self._actor is not None and self._actor.games > 0

    def take(self) -> ManagedActor:
        """Give the actor, and start it if need be."""
        if self._actor is None or self._actor.is_gone:
            manuals = {key: config.manual for key, config in self._spec.configs.items() if config.manual}
            here = ray.get_runtime_context().get_node_id()
            self._actor = ManagedActor(self._nodes, here, HumanActor, self._spec.name, manuals)
            self._tasks.start(self._announce(self._actor))
        self._actor.games += 1
        return self._actor

    async def finish(self) -> None:
        """Tell the page that the run is over."""
        if self._actor and not self._actor.is_gone:
            with suppress(RayError):
                await self._actor.handle.close.remote()

    def close(self) -> None:
        """End the actor."""
        if self._actor:
            self._actor.kill()

    async def _announce(self, actor: ManagedActor) -> None:
        with suppress(RayError):  # its game fails, and says why
            self._note(f"{self._spec.name} plays at http://localhost:{await actor.handle.port.remote()}/")
