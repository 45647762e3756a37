"""Keep one replica up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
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
from gptnt_ray.cluster.serving.packing import Placement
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

    def __init__(self, name: str, placement: Placement, manager: "ReplicaManager") -> None:
        self._name, self._model, self._manager = name, manager.models[name], manager
        self.placement: Placement | None = placement
        self.replica: Replica | None = None
        self.failure: str | None = None
        self._has_been_up = False
        self._meter = Meter.taken_from(self._model.meters)
        self._moved = asyncio.Event()
        self.task = asyncio.create_task(self._supervise())
        """Ends when it has failed for good, or has stopped."""

    def move_to(self, placement: Placement) -> None:
        """Give the replica a node in place of one that was lost."""
        self.placement = placement
        self._moved.set()

    def stop(self) -> None:
        """Begin to stop the replica, and to free its GPUs."""
        self.replica, self._meter.state = None, "stopping"
        self.task.cancel()
        self.task.add_done_callback(self._note_stop)

    def _note_stop(self, _: object) -> None:
        self._meter.state = "stopped"

    async def _supervise(self) -> None:
        deaths = 0
        while self.failure is None:
            while (placement := self.placement) is None:
                self._moved.clear()
                await self._moved.wait()
            node_id, began, is_permanent = placement.node_id, monotonic(), False
            try:
                reason = await self._serve(placement)
            except RayError as error:
                reason = describe(error)
                self._manager.nodes.recheck(node_id)
            except Exception as error:
                reason = str(error) if isinstance(error, EngineError) else repr(error)
                is_permanent = not self._has_been_up and "already in use" not in reason.lower()
            deaths = 1 if self._has_been_up and monotonic() - began > _STEADY_S else deaths + 1
            self.failure = reason if is_permanent or deaths == _STARTS else None
            if self.failure or node_id not in self._manager.nodes.usable:
                self.placement = None
            if self.failure:
                self._meter.state = "failed"
            self._manager.note(f"A replica of {self._name} {'failed' if self.failure else 'will restart'}: {reason}")

    async def _serve(self, placement: Placement) -> str:
        """Return why it died."""
        self._meter.latest = None
        async with self._server(placement) as server:
            start_lock = self._manager.start_locks[placement.node_id] if placement.is_share else nullcontext()
            async with start_lock, self._memory_lock(placement):
                started = await answer(server.launch.remote(list(islice(self._manager.ports, 8))))
            if isinstance(started, EngineError):
                raise started
            self.replica, self._has_been_up = started, True
            self._meter.note_start()
            reading = asyncio.create_task(self._keep_reading(server))
            try:
                return str(await answer(server.death.remote()))
            finally:
                self.replica, self._meter.state = None, "stopping" if self.task.cancelling() else "starting"
                reading.cancel()

    async def _keep_reading(self, server: ActorHandle) -> None:
        with suppress(RayError):  # `_serve` notices
            while True:
                self._meter.note(await answer(server.load.remote()))
                await asyncio.sleep(_READING_S)

    def _memory_lock(self, placement: Placement) -> AbstractAsyncContextManager[None]:
        locks = self._manager.memory_locks
        return locks[placement.node_id, placement.devices[0]] if placement.is_share else nullcontext()

    @asynccontextmanager
    async def _server(self, placement: Placement) -> AsyncIterator[ActorHandle]:
        node_id, gpus, _ = placement
        resources = {"GPU": gpus} if gpus else {"memory": 1.0}  # Ray cannot reserve nothing
        group = placement_group([resources], "STRICT_PACK", bundle_label_selector=[{"ray.io/node-id": node_id}])
        model, server = self._model, None
        try:
            await self._reserve(group, placement)
            options: Any = ray.remote(ModelServer).options(
                num_cpus=0, num_gpus=gpus, scheduling_strategy=PlacementGroupSchedulingStrategy(group)
            )
            server = options.remote(model.serving, model.name, new_key(), model.environment)
            yield server
        finally:
            try:
                if server:
                    await self._stop(server, placement)
            finally:  # also if the run ends while it stops
                with suppress(RayError, TimeoutError):
                    await asyncio.wait_for(off_loop(lambda: remove_placement_group(group)), _RELEASING_S)

    async def _stop(self, server: ActorHandle, placement: Placement) -> None:
        try:
            async with self._memory_lock(placement):
                with suppress(RayError, TimeoutError):
                    stopping = answer(server.stop.remote(keep_log=not self.task.cancelling()))
                    self._meter.note(await asyncio.wait_for(stopping, _STOPPING_S))
        finally:
            ray.kill(server)

    async def _reserve(self, group: Any, placement: Placement) -> None:
        try:
            async with asyncio.timeout(_RESERVING_S):  # `wait_for` could swallow a stop
                await answer(group.ready())
        except TimeoutError:
            node = self._manager.nodes.usable.get(placement.node_id)
            free = ray.available_resources().get("GPU", 0)
            need = f"it needs {placement.gpus:g} GPUs on {node.address if node else 'a node that was lost'}"
            raise EngineError(f"{need}, and other work holds them. The cluster has {free:g} available.") from None
