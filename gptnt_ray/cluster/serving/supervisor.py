"""Keep one replica up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from itertools import islice
from time import monotonic
from typing import TYPE_CHECKING, Any

import ray
from ray.exceptions import RayError
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from gptnt_ray.cluster.actors.remote_seat import ActorHandle, describe
from gptnt_ray.cluster.background import answer, off_loop
from gptnt_ray.cluster.serving.metrics import Meter
from gptnt_ray.cluster.serving.server import EngineError, ModelServer, new_key
from gptnt_ray.models.limiter import Replica

if TYPE_CHECKING:
    from gptnt_ray.cluster.serving.replicas import ReplicaManager

_STARTS = 4
_STEADY_S = 900
"""A replica that has run this long has its earlier deaths forgiven."""
_RESERVING_S, _STOPPING_S, _RELEASING_S = 20, 8, 1
_READING_S = 2


class ReplicaSupervisor:
    """Reserves one replica's GPUs, starts it, and starts it again if it dies."""

    def __init__(self, name: str, node_id: str, manager: "ReplicaManager") -> None:
        self._name, self._model, self._manager = name, manager.models[name], manager
        self.gpus = self._model.serving.gpus
        self.node_id: str | None = node_id
        self.replica: Replica | None = None
        self.failure: str | None = None
        self._has_been_up = False
        self._meter = Meter.taken_from(self._model.meters)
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
        self._meter.state = "stopped"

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
            if self.failure:
                self._meter.state = "failed"
            self._manager.note(f"A replica of {self._name} {'failed' if self.failure else 'will restart'}: {reason}")

    async def _serve(self, node_id: str) -> str:
        """Return why it died."""
        self._meter.latest = None
        async with self._server(node_id) as server:
            async with self._manager.start_locks[node_id] if 0 < self.gpus < 1 else nullcontext():
                started = await answer(server.launch.remote(list(islice(self._manager.ports, 8))))
            if isinstance(started, EngineError):
                raise started
            self.replica, self._has_been_up = started, True
            self._meter.note_start()
            reading = asyncio.create_task(self._keep_reading(server))
            try:
                return str(await answer(server.death.remote()))
            finally:
                self.replica, self._meter.state = None, "starting"
                reading.cancel()

    async def _keep_reading(self, server: ActorHandle) -> None:
        with suppress(RayError):  # `_serve` notices
            while True:
                self._meter.note(await answer(server.load.remote()))
                await asyncio.sleep(_READING_S)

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
            server = options.remote(model.serving, model.name, new_key(), model.environment)
            yield server
        finally:
            try:
                if server:
                    await self._stop(server)
            finally:  # also if the run ends while it stops
                with suppress(RayError, TimeoutError):
                    await asyncio.wait_for(off_loop(lambda: remove_placement_group(group)), _RELEASING_S)

    async def _stop(self, server: ActorHandle) -> None:
        try:
            with suppress(RayError, TimeoutError):
                stopping = answer(server.stop.remote(keep_log=not self._task.cancelling()))
                self._meter.note(await asyncio.wait_for(stopping, _STOPPING_S))
        finally:
            ray.kill(server)

    async def _reserve(self, group: Any, node_id: str) -> None:
        try:
            await asyncio.wait_for(answer(group.ready()), _RESERVING_S)
        except TimeoutError:
            node = self._manager.nodes.usable.get(node_id)
            free = ray.available_resources().get("GPU", 0)
            need = f"it needs {self.gpus:g} GPUs on {node.address if node else 'a node that was lost'}"
            raise EngineError(f"{need}, and other work holds them. The cluster has {free:g} available.") from None
