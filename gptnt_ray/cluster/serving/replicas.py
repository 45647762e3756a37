"""Load the served models wave by wave, and give each replica a node."""

import asyncio
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import cycle
from time import monotonic
from typing import NamedTuple

from gptnt_ray.cluster.batch import ServedModel
from gptnt_ray.cluster.nodes import PATIENCE_S, Nodes
from gptnt_ray.cluster.scaling.node_types import Autoscaler, Node, gpus_of
from gptnt_ray.cluster.serving.supervisor import ReplicaSupervisor
from gptnt_ray.cluster.serving.waves import Gpus, Models, next_wave, pack, place
from gptnt_ray.models.limiter import Replica

_PORTS = range(20_000, 30_000)  # above those of Ray's workers, and below those that Linux hands out


class ReplicaSlot(NamedTuple):
    """A replica's number, and the node that it is on."""

    number: int
    node_id: str


class Load(NamedTuple):
    """The numbers of a model's replicas that hold a game, and how many games wait for the model."""

    busy: set[int]
    waiting: int


class ReplicaManager:
    """Keeps the replicas of the models that the remaining games need."""

    def __init__(self, models: Mapping[str, ServedModel], nodes: Nodes, note: Callable[[str], None]) -> None:
        self.models, self.nodes, self.note = models, nodes, note
        self.wave = Models()
        self.failures: dict[str, str] = {}
        self.ports = cycle(random.sample(_PORTS, len(_PORTS)))
        self.start_locks = defaultdict[str, asyncio.Lock](asyncio.Lock)
        """By node. Engines that share a GPU measure its memory as they start, so they must start one at a time."""
        self._supervisors: dict[str, dict[int, ReplicaSupervisor]] = {}
        self._awaited = Counter[str]()
        """How many replicas of each model wait for nodes that are asked for."""
        self._last_placed: dict[str, float] = {}

    @property
    def gpus(self) -> Gpus:
        servings = {name: model.serving for name, model in self.models.items()}
        return Gpus.at_most(servings, self.nodes.checked.values(), self.nodes.autoscaler)

    @property
    def placed(self) -> list[tuple[str, float]]:
        """The node and the GPUs of each replica that has a node."""
        return [(each.node_id, each.gpus) for name in self._supervisors for each in self._of(name) if each.node_id]

    def replicas(self, model: str) -> dict[ReplicaSlot, Replica]:
        """List a model's replicas that are up."""
        numbered = self._supervisors.get(model, {}).items()
        return {ReplicaSlot(n, each.node_id): each.replica for n, each in numbered if each.replica and each.node_id}

    def has_node(self, model: str) -> bool:
        """Say whether any replica of a model has a node."""
        return any(each.node_id for each in self._of(model))

    def share_up(self, model: str) -> float:
        """Give the share that is up, of the replicas that are up or on their way."""
        expected = sum(each.node_id is not None for each in self._of(model)) + self._awaited[model]
        return len(self.replicas(model)) / (expected or 1)

    async def adjust(self, pairings: Collection[Models], load: Callable[[str], Load]) -> list[Node]:
        """Load the right wave for the pairings that have games left, and list the new nodes that it needs."""
        await self._unload(self.wave.difference(*pairings))
        if not any(models <= self.wave for models in pairings):
            await self._change_wave(pairings)
        await self._end_unused(load)
        self._notice_failures(pairings)
        return self._place_unplaced(load)

    def gains_from(self, autoscaler: Autoscaler, pairings: Collection[Models]) -> bool:
        """Say whether an autoscaler's nodes would let a pairing be played that does not fit on those that are there."""
        now, then = (
            Gpus.at_most(self.gpus.servings, self.nodes.checked.values(), a) for a in (Autoscaler(), autoscaler)
        )
        return any(then.fit(models) and not now.fit(models) for models in pairings)

    def give_up(self, pairings: Collection[Models], reason: str) -> None:
        """Go on with the nodes that can still be had, and fail the models that need more."""
        gpus = self.gpus
        fitting = Models().union(*(models for models in pairings if gpus.fit(models)))
        is_playing = any(all(map(self.has_node, models)) for models in pairings)
        for name in Models().union(*pairings):
            if name not in fitting and not (is_playing and self.has_node(name)):
                self.failures.setdefault(name, reason)
        self.wave = Models(self._supervisors)

    async def close(self) -> None:
        """Stop all replicas."""
        await self._unload(self.wave)

    async def _change_wave(self, pairings: Collection[Models]) -> None:
        gpus, nodes = self.gpus, self.nodes.checked.values()
        fitting = [models for models in pairings if gpus.fit(models)]
        wave = next_wave(fitting, self.wave, gpus) if fitting else Models()
        await self._unload(self.wave - wave)
        demands, autoscaler = gpus.demands(wave - self.wave), self.nodes.autoscaler
        spare = autoscaler.spare(nodes, len(demands))[: autoscaler.free_workers(nodes)]
        if pack(demands, self.nodes.gpus | gpus_of(spare), self.placed) is None:
            await self._unload(self.wave)  # those that stay have left the free GPUs in pieces too small
        self.wave = wave

    async def _unload(self, models: Models) -> None:
        self.wave -= models
        await _close([each for name in sorted(models) for each in self._supervisors.pop(name, {}).values()])

    def _of(self, model: str) -> Collection[ReplicaSupervisor]:
        return self._supervisors.get(model, {}).values()

    def _useful(self, model: str, load: Callable[[str], Load]) -> list[int]:
        """Number the replicas to have. Where nodes can be given back, these are no more than there are games."""
        numbers = range(self.models[model].serving.replicas)
        if self.nodes.kept is None:
            return list(numbers)
        (busy, waiting), supervisors = load(model), self._supervisors.get(model, {})
        failed = {number for number, each in supervisors.items() if each.failure}
        up = {slot.number for slot in self.replicas(model)}
        ranked = sorted(set(numbers) - failed, key=lambda n: (n not in busy, n not in up, n not in supervisors, n))
        return [*failed, *ranked[: max(1, len(busy) + waiting)]]

    async def _end_unused(self, load: Callable[[str], Load]) -> None:
        unused = []
        for name, supervisors in self._supervisors.items():
            unused += [supervisors.pop(number) for number in supervisors.keys() - self._useful(name, load)]
        await _close(unused)

    def _place_unplaced(self, load: Callable[[str], Load]) -> list[Node]:
        wanted = {}
        # Each model's first replica goes first, so that games can begin on the first nodes.
        for number, name in sorted((n, model) for model in self.wave for n in self._useful(model, load)):
            each = self._supervisors.get(name, {}).get(number)
            if each is None or not (each.node_id or each.failure):
                wanted[name, number] = self.models[name].serving.gpus
        places, more = place(wanted, self.nodes.checked.values(), self.placed, self.nodes.autoscaler)
        for (name, number), node_id in places.items():
            if each := self._supervisors.setdefault(name, {}).get(number):
                each.move_to(node_id)
            else:
                self._supervisors[name][number] = ReplicaSupervisor(name, node_id, self)
        is_asking = more or (self.nodes.autoscaler.types and not self.nodes.checked)  # rooms ask for the first node
        self._awaited = Counter(name for name, _ in wanted.keys() - places.keys() if is_asking)
        return more

    def _notice_failures(self, pairings: Collection[Models]) -> None:
        """Note each model whose replicas have all failed, or that lost nodes have left without GPUs for too long."""
        for models in pairings:
            for name in models:
                failures = [each.failure for each in self._of(name)]
                if failures and all(failures) and name not in self._awaited:
                    self.failures.setdefault(name, f"its server failed: {failures[0]}")
                waits_for_its_wave = self.wave and name not in self.wave
                if waits_for_its_wave or self.has_node(name) or name in self._awaited:
                    self._last_placed[name] = monotonic()
                elif monotonic() - self._last_placed.setdefault(name, monotonic()) > PATIENCE_S:
                    self.failures.setdefault(name, self.gpus.shortfall(models))


async def _close(supervisors: Collection[ReplicaSupervisor]) -> None:
    await asyncio.gather(*(supervisor.close() for supervisor in supervisors))
