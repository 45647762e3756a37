"""An actor as the driver knows it, and what all pools of them share."""

import asyncio
import logging
from collections.abc import Collection, Coroutine, Sequence
from contextlib import suppress
from functools import cache
from typing import Any
from weakref import WeakSet

import ray
from ray import cloudpickle
from ray.exceptions import RayError

from gptnt_ray.cluster.actors.channel import Channel
from gptnt_ray.cluster.actors.remote_seat import ActorHandle
from gptnt_ray.cluster.background import answer
from gptnt_ray.cluster.nodes import Nodes, on
from gptnt_ray.cluster.scaling.node_types import Node
from gptnt_ray.cluster.serving.replicas import ReplicaSlot

_CONCURRENCY = 100_000  # far more than there can be calls, so that none ever queues
EXCHANGE_S = 0.25
# Well short of a whole core, since on the wall clock a reply that waits for the CPU costs the bomb time.
_SATURATED = 0.6
_SMOOTHING = 0.1
_SPARE_CPUS = 0.7  # the driver takes some, and another actor makes batches smaller and caches colder
_log = logging.getLogger(__name__)


@cache
def _actor_class(kind: type) -> Any:
    """Give a class as Ray knows it. Each new one would be sent to the head again."""
    return ray.remote(kind)


class ManagedActor:
    """An actor on one node, as the driver knows it: whether it lives, and how many games it holds."""

    display: int | None = None
    slot: ReplicaSlot | None = None
    """The replica that a served model's actor is beside."""
    cpu_share: float = 0
    """Of one core, over the last few seconds."""
    has_answered = False

    def __init__(self, nodes: Nodes, node_id: str, kind: type, *arguments: object, resource: str | None = None) -> None:
        # Actors mostly wait for models, so they reserve no CPU, and any number of them can start.
        options: Any = _actor_class(kind).options(
            num_cpus=0,
            max_concurrency=_CONCURRENCY,
            enable_task_events=False,  # or Ray's head would keep 100,000 of the calls, for its dashboard
            resources={resource: 1} if resource else None,
            scheduling_strategy=on(node_id),
        )
        self.handle: ActorHandle = options.remote(*arguments)
        _log.debug("Starting a %s on node %s.", kind.__name__, node_id[:8])
        self.node_id = node_id
        self.games = 0
        self.is_gone = False
        self._nodes = nodes
        self._channel = Channel(lambda *batch: answer(self.handle.receive.remote(*batch)))
        self._telling = set[asyncio.Task[None]]()
        self._watcher = asyncio.create_task(self.expect(self.handle.live.remote()))
        _all_actors.add(self)

    @property
    def is_leaving(self) -> bool:
        """Whether the run is giving up its node. It then takes no new game, and is ended when it has none."""
        return not self._nodes.is_kept(self.node_id)

    def note_cpu(self, share: float) -> None:
        """Take the share of a core that it reports."""
        self.cpu_share += _SMOOTHING * (share - self.cpu_share)

    def call(self, method: str, *arguments: object) -> Coroutine[Any, Any, Any]:
        """Make one of the calls that there are for each game. They travel in batches, and raise RayError."""
        return self._channel.call(cloudpickle.dumps((method, *arguments)))  # type: ignore[no-untyped-call]

    def tell(self, method: str, *arguments: object) -> None:
        """Make such a call, and wait neither for its end nor for its failure."""

        async def call() -> None:
            with suppress(RayError):
                await self.call(method, *arguments)

        self._telling.add(task := asyncio.create_task(call()))
        task.add_done_callback(self._telling.discard)

    async def check(self) -> None:
        """Find out now whether it has died, so that a resumed game is not sent to it."""
        await self.expect(self.handle.process_id.remote())

    def kill(self) -> None:
        """End the actor."""
        self.is_gone = True
        self._watcher.cancel()
        ray.kill(self.handle)

    async def expect(self, reference: object) -> Any:
        """Give the answer to a call. If the call fails, end the actor and give None."""
        try:
            return await answer(reference)
        except RayError:
            if not self.is_gone:
                self._nodes.recheck(self.node_id)
                self.kill()
            return None


_all_actors = WeakSet[ManagedActor]()


def leave_cpu(shares: Sequence[float], other_shares: float, cpus: float) -> bool:
    """Say whether actors with these shares of a core would leave enough CPU for one more, beside the other actors."""
    # The others' work grows with theirs, so this is the use when each of them has a whole core.
    return 0 < len(shares) < cpus and len(shares) * (sum(shares) + other_shares) <= (cpus - _SPARE_CPUS) * sum(shares)


def lack_cpu(actors: Collection[ManagedActor], nodes: Collection[Node]) -> bool:
    """Say whether another actor on these nodes would make these actors' work go faster."""
    shares = [actor.cpu_share for actor in actors]
    if not all(share > _SATURATED for share in shares):
        return False
    node_ids = {node.id for node in nodes}
    busy = (each for each in _all_actors if each.games and not each.is_gone)
    others = (each for each in busy if each.node_id in node_ids and each not in actors)
    return leave_cpu(shares, sum(each.cpu_share for each in others), sum(node.cpus for node in nodes))


class Pool:
    """Actors of one kind."""

    _actors: list[ManagedActor]

    @property
    def busy(self) -> list[ManagedActor]:
        """Its actors that hold a game."""
        return [actor for actor in self._alive() if actor.games]

    def close(self) -> None:
        """End all of its actors."""
        for actor in self._actors:
            actor.kill()

    def _alive(self) -> list[ManagedActor]:
        return [actor for actor in self._actors if not actor.is_gone]
