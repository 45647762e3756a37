"""One player's actors. The driver trades each one's traffic for a fresh allowance, so no call waits on it."""

import asyncio
import math
import pickle
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from ray.exceptions import RayError

from gptnt_ray.cluster.awaiting import answer
from gptnt_ray.cluster.budget import Budget
from gptnt_ray.cluster.limiter.endpoint import Endpoint
from gptnt_ray.cluster.limiter.terms import Allowance
from gptnt_ray.cluster.nodes import Nodes
from gptnt_ray.cluster.orders import PlayerOrder
from gptnt_ray.cluster.player_actor import PlayerActor
from gptnt_ray.cluster.post import Post
from gptnt_ray.cluster.serving.fleet import Berth, Fleet
from gptnt_ray.cluster.tasks import Tasks

_EXCHANGE_S = 0.25
# Well short of a whole core, since on the model clock a reply that waits for the CPU costs the bomb time.
_SATURATED = 0.6
_SMOOTHING = 0.1


@dataclass(frozen=True)
class Services:
    """What all players' actors share."""

    nodes: Nodes
    fleet: Fleet
    budget: Budget
    tasks: Tasks


@dataclass(eq=False)
class _Copy:
    post: Post
    berth: Berth | None
    cpu_share: float = 0


class PlayerCopies:
    def __init__(self, order: PlayerOrder, endpoint: Endpoint, services: Services) -> None:
        self.endpoint = endpoint
        self.served_as = order.served_as
        self._order = order
        self._services = services
        self._wanted = order.count
        self._copies: list[_Copy] = []

    @property
    def refusal(self) -> str | None:
        return self._services.fleet.failures.get(self.served_as or "") or self.endpoint.refusal

    def take(self) -> Post:
        """The least busy copy. A served model has copies beside each replica, so its replicas share the load too."""
        fleet, name = self._services.fleet, self.served_as
        berths: list[Berth | None] = [*fleet.replicas(name)] if name else [None]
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

    def _start(self, berth: Berth | None) -> None:
        nodes, crowd = self._services.nodes, Counter(copy.post.node_id for copy in self._copies)
        # Each player begins its round of the nodes elsewhere, or all first copies would share one.
        spread = sorted(nodes.usable, key=lambda node_id: hash((node_id, self._order.kit.recipe.source)))
        node_id = berth.node_id if berth else min(spread, key=lambda key: crowd[key] / nodes.usable[key].cpus)
        self._copies.append(copy := _Copy(Post(nodes, node_id, PlayerActor, self._pickled_kit), berth))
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

    def _allowance(self, copy: _Copy) -> Allowance:
        allowance = replace(self.endpoint.allow(copy), usd=self._services.budget.left_for(copy), refusal=self.refusal)
        if self.served_as is None or copy.berth is None:
            return allowance
        up = self._services.fleet.replicas(self.served_as)
        return replace(allowance, calls=allowance.calls if up else 0, replicas=(*up.values(),), home=up.get(copy.berth))
