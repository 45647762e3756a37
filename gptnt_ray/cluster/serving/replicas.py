"""Load the served models wave by wave, and keep each replica up."""

import asyncio
import random
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from itertools import chain, cycle, islice
from time import monotonic
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from gptnt_ray.cluster.actors.remote_seat import ActorHandle, describe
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
_POLL_S = 0.2
_PORTS = range(20_000, 30_000)  # above those of Ray's workers, and below those that Linux hands out


class ReplicaSupervisor:
    """Reserves one replica's GPUs, starts it, and starts it again if it dies."""

    def __init__(self, name: str, node_id: str, manager: "ReplicaManager") -> None:
        self._name, self._model, self._manager = name, manager.models[name], manager
        self.gpus = self._model.serving.gpus
        self.node_id: str | None = node_id
        self.replica: Replica | None = None
        self.failure: str | None = None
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
                self._manager.nodes.recheck(node_id)
            except Exception as error:
                reason = str(error) if isinstance(error, EngineError) else repr(error)
                is_permanent = not self._has_been_up and "already in use" not in reason.lower()
            deaths = 1 if self._has_been_up and monotonic() - began > _STEADY_S else deaths + 1
            self.failure = reason if is_permanent or deaths == _STARTS else None
            if self.failure or node_id not in self._manager.nodes.usable:
                self.node_id = None
            self._manager.note(f"A replica of {self._name} {'failed' if self.failure else 'will restart'}: {reason}")

    async def _serve(self, node_id: str) -> str:
        """Return why it died."""
        async with self._server(node_id) as server:
            async with self._manager.start_locks[node_id] if 0 < self.gpus < 1 else nullcontext():
                started = await answer(server.launch.remote(list(islice(self._manager.ports, 8))))
            if isinstance(started, EngineError):
                raise started
            self.replica, self._has_been_up = started, True
            try:
                return str(await answer(server.death.remote()))
            finally:
                self.replica = None

    @asynccontextmanager
    async def _server(self, node_id: str) -> AsyncIterator[ActorHandle]:
        resources = {"GPU": self.gpus} if self.gpus else {"memory": 1.0}  # Ray cannot reserve nothing
        group = placement_group([resources], "STRICT_PACK", bundle_label_selector=[{"ray.io/node-id": node_id}])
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
            node = self._manager.nodes.usable.get(node_id)
            free = ray.available_resources().get("GPU", 0)
            need = f"it needs {self.gpus:g} GPUs on {node.address if node else 'a node that was lost'}"
            raise EngineError(f"{need}, and other work holds them. The cluster has {free:g} available.") from None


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
