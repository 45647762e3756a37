"""Load the served models wave by wave, and know which replicas are up."""

import asyncio
import random
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import cycle
from time import monotonic
from typing import NamedTuple

from gptnt_ray.cluster.batch import ServedModel
from gptnt_ray.cluster.nodes import PATIENCE_S, Nodes
from gptnt_ray.cluster.serving.supervisor import ReplicaSupervisor, SupervisorContext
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
        self.models = models
        self.wave = Models()
        self.failures: dict[str, str] = {}
        self._nodes = nodes
        self._context = SupervisorContext(nodes, note, cycle(random.sample(_PORTS, len(_PORTS))))
        self._supervisors: dict[tuple[str, int], ReplicaSupervisor] = {}
        self._last_placed: dict[str, float] = {}

    @property
    def gpus(self) -> Gpus:
        return Gpus({name: model.serving for name, model in self.models.items()}, self._nodes.gpus)

    def replicas(self, model: str) -> dict[ReplicaSlot, Replica]:
        """List a model's replicas that are up."""
        supervisors = (
            (number, supervisor) for (name, number), supervisor in self._supervisors.items() if name == model
        )
        return {
            ReplicaSlot(n, supervisor.node_id): supervisor.replica
            for n, supervisor in supervisors
            if supervisor.replica and supervisor.node_id
        }

    def share_up(self, model: str) -> float:
        """Give the share that is up, of the replicas that are up or on their way."""
        expected = sum(
            name == model and supervisor.node_id is not None for (name, _), supervisor in self._supervisors.items()
        )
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
        for (name, number), node_id in places.items():
            self._supervisors[name, number] = ReplicaSupervisor(name, self.models[name], node_id, self._context)
        self.wave = wave

    async def _unload(self, models: Models) -> None:
        self.wave -= models
        leaving = [self._supervisors.pop(key) for key in list(self._supervisors) if key[0] in models]
        await asyncio.gather(*(supervisor.close() for supervisor in leaving))

    def _placed(self) -> Iterator[tuple[str, float]]:
        return (
            (supervisor.node_id, supervisor.gpus) for supervisor in self._supervisors.values() if supervisor.node_id
        )

    def _place_unplaced(self) -> None:
        for key, supervisor in self._supervisors.items():
            is_unplaced = supervisor.node_id is None and supervisor.failure is None
            if is_unplaced and (places := pack({key: supervisor.gpus}, self._nodes.gpus, self._placed())):
                supervisor.move_to(places[key])

    def _notice_failures(self, pairings: Collection[Models]) -> None:
        """A model fails when all of its replicas have, or when lost nodes have left it no room for too long."""
        for models in pairings:
            for name in models:
                supervisors = [supervisor for key, supervisor in self._supervisors.items() if key[0] == name]
                if supervisors and all(supervisor.failure for supervisor in supervisors):
                    self.failures.setdefault(name, f"its server failed: {supervisors[0].failure}")
                if any(supervisor.node_id for supervisor in supervisors) or (
                    self.wave and not supervisors
                ):  # or waits for its wave
                    self._last_placed[name] = monotonic()
                elif monotonic() - self._last_placed.setdefault(name, monotonic()) > PATIENCE_S:
                    self.failures.setdefault(name, self.gpus.shortfall(models))
