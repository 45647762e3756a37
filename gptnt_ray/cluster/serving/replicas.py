"""Load the served models wave by wave, and keep each replica up."""

import asyncio
import random
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from itertools import cycle, islice
from time import monotonic
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from gptnt_ray.cluster.actors.game import ActorHandle, describe
from gptnt_ray.cluster.background import answer, off_loop
from gptnt_ray.cluster.batch import ServedModel
from gptnt_ray.cluster.nodes import PATIENCE_S, Nodes
from gptnt_ray.cluster.serving.server import EngineError, ModelServer
from gptnt_ray.cluster.serving.waves import Gpus, Models, next_wave, pack
from gptnt_ray.models.limiter import Replica

_STARTS = 4
_STEADY_S = 900
"""A replica that has run this long has its earlier deaths forgiven."""
_RESERVING_S, _STOPPING_S, _RELEASING_S = 20, 6, 1


@dataclass(frozen=True)
class SupervisorContext:
    """What all supervisors share."""

    nodes: Nodes
    note: Callable[[str], None]
    ports: Iterator[int]
    start_locks: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    """By node. Engines that share a GPU measure its memory as they start, so they must start one at a time."""


class ReplicaSupervisor:
    """Reserves one replica's GPUs, starts it, and starts it again if it dies."""

    def __init__(self, name: str, model: ServedModel, node_id: str, context: SupervisorContext) -> None:
        self.gpus = model.serving.gpus
        self.node_id: str | None = node_id
        self.replica: Replica | None = None
        self.failure: str | None = None
        self._name, self._model, self._context = name, model, context
        self._has_been_up = False
        self._moved = asyncio.Event()
        self._task = asyncio.create_task(self._supervise())

    def move_to(self, node_id: str) -> None:
        """Give the replica a node in place of one that was lost."""
        self.node_id = node_id
        self._moved.set()

    async def close(self) -> None:
        """Stop the replica, and free its GPUs."""
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _supervise(self) -> None:
        deaths = 0
        while self.failure is None:
            while (node_id := self.node_id) is None:
                self._moved.clear()
                await self._moved.wait()
            began, is_permanent = monotonic(), False
            try:
                reason = await self._serve(node_id)
            except RayError as error:
                reason = describe(error)
                self._context.nodes.recheck(node_id)
            except Exception as error:
                reason = str(error) if isinstance(error, EngineError) else repr(error)
                is_permanent = not self._has_been_up and "already in use" not in reason.lower()
            deaths = 1 if self._has_been_up and monotonic() - began > _STEADY_S else deaths + 1
            self.failure = reason if is_permanent or deaths == _STARTS else None
            if self.failure or node_id not in self._context.nodes.usable:
                self.node_id = None
            self._context.note(f"A replica of {self._name} {'failed' if self.failure else 'will restart'}: {reason}")

    async def _serve(self, node_id: str) -> str:
        """Return why it died."""
        async with self._server(node_id) as server:
            async with self._context.start_locks[node_id] if 0 < self.gpus < 1 else nullcontext():
                started = await answer(server.start.remote(list(islice(self._context.ports, 8))))
            if isinstance(started, EngineError):
                raise started
            self.replica, self._has_been_up = started, True
            try:
                return str(await answer(server.death.remote()))
            finally:
                self.replica = None

    @asynccontextmanager
    async def _server(self, node_id: str) -> AsyncIterator[ActorHandle]:
        bundle = {"GPU": self.gpus} if self.gpus else {"memory": 1.0}  # a bundle may not be empty
        group = placement_group([bundle], "STRICT_PACK", bundle_label_selector=[{"ray.io/node-id": node_id}])
        model, server = self._model, None
        try:
            await self._reserve(group, node_id)
            options: Any = ray.remote(ModelServer).options(
                num_cpus=0, num_gpus=self.gpus, scheduling_strategy=PlacementGroupSchedulingStrategy(group)
            )
            server = options.remote(model.serving, model.name, secrets.token_urlsafe(24), model.environment)
            yield server
        finally:
            if server:
                is_closing = bool(self._task.cancelling())
                with suppress(RayError, TimeoutError):
                    await asyncio.wait_for(answer(server.stop.remote(keep_log=not is_closing)), _STOPPING_S)
                ray.kill(server)
            with suppress(RayError, TimeoutError):
                await asyncio.wait_for(off_loop(lambda: remove_placement_group(group)), _RELEASING_S)

    async def _reserve(self, group: Any, node_id: str) -> None:
        try:
            await asyncio.wait_for(answer(group.ready()), _RESERVING_S)
        except TimeoutError:
            node = self._context.nodes.usable.get(node_id)
            free = ray.available_resources().get("GPU", 0)
            raise EngineError(
                f"it needs {self.gpus:g} GPUs on {node.address if node else 'a node that was lost'}, and other work "
                f"holds them. The cluster has {free:g} available."
            ) from None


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
