"""Load the served models wave by wave, and give each replica a node."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import chain, cycle
from time import monotonic
from typing import NamedTuple

from gptnt_ray.cluster.batch import ServedModel
from gptnt_ray.cluster.nodes import PATIENCE_S, Nodes
from gptnt_ray.cluster.serving.supervisor import ReplicaSupervisor
from gptnt_ray.cluster.serving.waves import Gpus, Models, next_wave, pack
from gptnt_ray.models.limiter import Replica

_POLL_S = 0.2
_PORTS = range(20_000, 30_000)  # above those of Ray's workers, and below those that Linux hands out


class ReplicaSlot(NamedTuple):
    """A replica's number, and the node that it is on."""

    number: int
    node_id: str


class ReplicaManager:
    """Keeps the replicas of the models that the remaining games need."""

    def __init__(self, models: Mapping[str, ServedModel], nodes: Nodes, note: Callable[[str], None]) -> None:
        self.models, self.nodes, self.note = models, nodes, note
        self.wave = Models()
        self.failures: dict[str, str] = {}
        self.ports = cycle(random.sample(_PORTS, len(_PORTS)))
        self.start_locks = defaultdict[str, asyncio.Lock](asyncio.Lock)
        """By node. Engines that share a GPU measure its memory as they start, so they must start one at a time."""
        self._supervisors: dict[str, list[ReplicaSupervisor]] = {}
        self._last_placed: dict[str, float] = {}

    @property
    def gpus(self) -> Gpus:
        return Gpus({name: model.serving for name, model in self.models.items()}, self.nodes.gpus)

    def replicas(self, model: str) -> dict[ReplicaSlot, Replica]:
        """List a model's replicas that are up."""
        numbered = enumerate(self._supervisors.get(model, ()))
        return {ReplicaSlot(n, each.node_id): each.replica for n, each in numbered if each.replica and each.node_id}

    def share_up(self, model: str) -> float:
        """Give the share that is up, of the replicas that are up or on their way."""
        expected = sum(each.node_id is not None for each in self._supervisors.get(model, ()))
        return len(self.replicas(model)) / (expected or 1)

    async def run(self, pairings_left: Callable[[], Collection[Models]]) -> None:
        """Keep the right wave loaded. `pairings_left` gives the served models of each pairing that has games left."""
        try:
            while self.models:
                left = [models for models in pairings_left() if models]
                if not any(models <= self.wave for models in left):
                    await self._change_wave(left)
                self._place_unplaced()
                self._notice_failures(left)
                await asyncio.sleep(_POLL_S)
        finally:
            await self._unload(self.wave)

    async def _change_wave(self, pairings: Collection[Models]) -> None:
        gpus = self.gpus
        fitting = [models for models in pairings if gpus.fit(models)]
        wave = next_wave(fitting, self.wave, gpus) if fitting else Models()
        await self._unload(self.wave - wave)
        if (places := pack(gpus.demands(wave - self.wave), gpus.by_node, self._placed())) is None:
            await self._unload(self.wave)  # those that stay have left the free GPUs in pieces too small
            places = pack(gpus.demands(wave), gpus.by_node) or {}
        for (name, _), node_id in places.items():
            self._supervisors.setdefault(name, []).append(ReplicaSupervisor(name, node_id, self))
        self.wave = wave

    async def _unload(self, models: Models) -> None:
        self.wave -= models
        leaving = [supervisor for name in sorted(models) for supervisor in self._supervisors.pop(name, ())]
        await asyncio.gather(*(supervisor.close() for supervisor in leaving))

    def _placed(self) -> Iterator[tuple[str, float]]:
        return ((each.node_id, each.gpus) for each in chain(*self._supervisors.values()) if each.node_id)

    def _place_unplaced(self) -> None:
        for supervisor in chain(*self._supervisors.values()):
            is_unplaced = supervisor.node_id is None and supervisor.failure is None
            if is_unplaced and (places := pack({supervisor: supervisor.gpus}, self.nodes.gpus, self._placed())):
                supervisor.move_to(places[supervisor])

    def _notice_failures(self, pairings: Collection[Models]) -> None:
        """Note each model whose replicas have all failed, or that lost nodes have left without GPUs for too long."""
        for models in pairings:
            for name in models:
                supervisors = self._supervisors.get(name, [])
                if supervisors and all(supervisor.failure for supervisor in supervisors):
                    self.failures.setdefault(name, f"its server failed: {supervisors[0].failure}")
                waits_for_its_wave = self.wave and not supervisors
                if waits_for_its_wave or any(supervisor.node_id for supervisor in supervisors):
                    self._last_placed[name] = monotonic()
                elif monotonic() - self._last_placed.setdefault(name, monotonic()) > PATIENCE_S:
                    self.failures.setdefault(name, self.gpus.shortfall(models))
