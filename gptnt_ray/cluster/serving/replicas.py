"""Keep the replicas of a run's served models, and know what their GPUs are doing."""

import asyncio
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import cycle
from time import monotonic
from typing import NamedTuple

from gptnt_ray.cluster.batch import ServedModel
from gptnt_ray.cluster.nodes import PATIENCE_S, Nodes
from gptnt_ray.cluster.scaling.node_types import Autoscaler, Node
from gptnt_ray.cluster.serving.loading import Games, Loader, ReplicaId, ReplicaState, Situation
from gptnt_ray.cluster.serving.supervisor import ReplicaSupervisor
from gptnt_ray.cluster.serving.waves import Gpus, Models
from gptnt_ray.models.limiter import Replica
from gptnt_ray.results.gpu_time import GpuUse

_PORTS = range(20_000, 30_000)  # above those of Ray's workers, and below those that Linux hands out


class ReplicaSlot(NamedTuple):
    """A replica's number, and the node that it is on."""

    number: int
    node_id: str


class ReplicaManager:
    """Keeps the replicas of the models that the remaining games need."""

    def __init__(self, models: Mapping[str, ServedModel], nodes: Nodes, note: Callable[[str], None]) -> None:
        self.models, self.nodes, self.note = models, nodes, note
        self.failures: dict[str, str] = {}
        self.ports = cycle(random.sample(_PORTS, len(_PORTS)))
        self.start_locks = defaultdict[str, asyncio.Lock](asyncio.Lock)
        """By node. Engines that share a GPU measure its memory as they start, so they must start one at a time."""
        self.memory_locks = defaultdict[tuple[str, int], asyncio.Lock](asyncio.Lock)
        """By node and GPU. That measurement also fails if a neighbour stops during it."""
        self._servings = {name: model.serving for name, model in models.items()}
        self._loader = Loader(self._servings)
        self._supervisors: dict[str, dict[int, ReplicaSupervisor]] = {name: {} for name in models}
        self._stopping: list[ReplicaSupervisor] = []
        self._due = set[Models]()
        self._coming = Counter[str]()
        """How many replicas of each model wait for nodes that are asked for, or for GPUs that others will free."""
        self._last_placed: dict[str, float] = {}

    @property
    def gpus(self) -> Gpus:
        return Gpus.at_most(self._servings, self.nodes.checked.values(), self.nodes.autoscaler)

    @property
    def node_ids(self) -> set[str]:
        """The nodes that have a replica."""
        return {each.placement.node_id for each in (*self._all().values(), *self._stopping) if each.placement}

    def replicas(self, model: str) -> dict[ReplicaSlot, Replica]:
        """List a model's replicas that are up."""
        numbered = self._supervisors[model].items()
        return {ReplicaSlot(n, s.placement.node_id): s.replica for n, s in numbered if s.replica and s.placement}

    def is_unloaded(self, model: str, slot: ReplicaSlot | None) -> bool:
        """Say whether a model's replica has been stopped, or with no slot, all of them."""
        return slot.number not in self._supervisors[model] if slot else not self._supervisors[model]

    def is_due(self, pairing: Models) -> bool:
        """Say whether the wave of a game with these served models has begun to load."""
        return not pairing or pairing in self._due

    def has_node(self, model: str) -> bool:
        """Say whether any replica of a model has a node."""
        return any(each.placement for each in self._supervisors[model].values())

    def share_up(self, model: str) -> float:
        """Give the share that is up, of the replicas that are up or on their way."""
        expected = sum(each.placement is not None for each in self._supervisors[model].values()) + self._coming[model]
        return len(self.replicas(model)) / (expected or 1)

    def adjust(self, games: Games) -> list[Node]:
        """Stop and start replicas for the games that are left, and list the new nodes that they need."""
        nodes, self._stopping = self.nodes, [each for each in self._stopping if not each.task.done()]
        states = {k: ReplicaState(s.placement, bool(s.replica), bool(s.failure)) for k, s in self._all().items()}
        stopping = [each.placement for each in self._stopping if each.placement]
        changes = self._loader.changes(Situation(games, states, stopping, nodes.checked.values(), nodes.autoscaler))
        self._due = changes.pairings
        self._stop(changes.stops)
        for (name, number), placement in changes.starts.items():
            if each := self._supervisors[name].get(number):
                each.move_to(placement)
            else:
                self._supervisors[name][number] = ReplicaSupervisor(name, placement, self)
        unplaced = Counter(name for name, _ in changes.unplaced)
        is_asking = changes.new_nodes or (nodes.autoscaler.types and not nodes.checked)  # rooms ask for the first node
        self._coming = unplaced if is_asking or self._stopping or self._loader.waves_left > 1 else Counter()
        self._notice_failures(games, unplaced, is_asking=bool(is_asking))
        return changes.new_nodes

    def gpu_use(self, busy: Collection[ReplicaId]) -> GpuUse:
        """Say what the GPUs of the run's nodes are doing now. `busy` are the replicas that hold a game."""
        use, taken = defaultdict[str, float](float), defaultdict[str, float](float)
        for key, each in (*self._all().items(), *((None, each) for each in self._stopping)):
            if placement := each.placement:
                use["loading" if not each.replica else "playing" if key in busy else "waiting"] += placement.gpus
                taken[placement.node_id] += placement.gpus
        held = [node for node in self.nodes.checked.values() if node.id in taken or self.nodes.is_kept(node.id)]
        return GpuUse(**use, empty=sum(max(0, node.size.gpus - taken[node.id]) for node in held))

    def gains_from(self, autoscaler: Autoscaler, pairings: Collection[Models]) -> bool:
        """Say whether an autoscaler's nodes would let a pairing be played that does not fit on those that are there."""
        now, then = (Gpus.at_most(self._servings, self.nodes.checked.values(), a) for a in (Autoscaler(), autoscaler))
        return any(then.fit(models) and not now.fit(models) for models in pairings)

    def give_up(self, pairings: Collection[Models], reason: str) -> None:
        """Go on with the nodes that can still be had, and fail the models that need more."""
        gpus = self.gpus
        fitting = Models().union(*(models for models in pairings if gpus.fit(models)))
        is_playing = self._can_play_any(pairings)
        for name in Models().union(*pairings):
            if name not in fitting and not (is_playing and self.has_node(name)):
                self.failures.setdefault(name, reason)
        self._loader.plan_again()

    def stop_all(self) -> None:
        """Begin to stop all replicas."""
        self._stop(self._all())

    async def wait_until_stopped(self) -> None:
        """Wait for every stop that is under way."""
        if self._stopping:
            await asyncio.wait([each.task for each in self._stopping])

    def _all(self) -> dict[ReplicaId, ReplicaSupervisor]:
        return {(name, n): each for name, numbered in self._supervisors.items() for n, each in numbered.items()}

    def _stop(self, keys: Collection[ReplicaId]) -> None:
        for name, number in keys:
            self._stopping.append(each := self._supervisors[name].pop(number))
            each.stop()

    def _can_play_any(self, pairings: Collection[Models]) -> bool:
        return any(all(map(self.has_node, models)) for models in pairings)

    def _notice_failures(self, games: Games, unplaced: Collection[str], *, is_asking: bool) -> None:
        """Note each model whose replicas have all failed, or that lost nodes have left without GPUs for too long."""
        will_free_gpus, now = self._can_play_any(games.in_play or games.waiting), monotonic()
        pairing_of = {name: models for models in (*games.waiting, *games.in_play) for name in models}
        for name, models in pairing_of.items():
            failures = [each.failure for each in self._supervisors[name].values()]
            if failures and all(failures) and name not in self._coming:
                self.failures.setdefault(name, f"its server failed: {failures[0]}")
            if self.has_node(name) or is_asking:
                is_in_order = True
            elif name not in unplaced:
                is_in_order = self._loader.waves_left > 0
            else:  # games in play keep their rooms, so they wait only for GPUs that can come
                is_in_order = will_free_gpus and (models not in games.in_play or self.gpus.fit(models))
            if is_in_order:
                self._last_placed[name] = now
            elif now - self._last_placed.setdefault(name, now) > PATIENCE_S:
                self.failures.setdefault(name, self.gpus.shortfall(models))
