"""Make single calls to one model on its actors, with the limits, the cap and the model servers that games have."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from time import monotonic
from typing import TYPE_CHECKING

from gptnt_ray.cluster.background import Tasks
from gptnt_ray.cluster.batch import Batch, Caller
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.limits.endpoint import endpoints_of
from gptnt_ray.cluster.nodes import PATIENCE_S, Nodes
from gptnt_ray.cluster.pools.games import GamePool
from gptnt_ray.cluster.pools.players import PlayerPool
from gptnt_ray.cluster.queue import GameQueue
from gptnt_ray.cluster.scaling.scaler import Scaler
from gptnt_ray.cluster.scaling.survey import survey
from gptnt_ray.cluster.serving.replicas import ReplicaManager
from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import SeatError, SeatLostError
from gptnt_ray.models.limiter import ReplicaGoneError

if TYPE_CHECKING:
    from gptnt_ray.models.request import Completion, Request

_LOST_ACTORS = 3
_POLL_S = 0.1


class RemoteModel:
    """The one model of a batch of callers."""

    def __init__(self, batch: Batch[Caller], budget: Budget, note: Callable[[str], None]) -> None:
        (spec,) = batch.players.values()
        self._batch, self._budget, self._server = batch, budget, spec.server
        self._nodes, self._tasks, self._is_stopping = Nodes(note), Tasks(), False
        self._replicas = ReplicaManager(batch.served, self._nodes, note)
        self.endpoint = endpoints_of(batch.players, most_calls=2 * batch.rooms.count)[spec.name]
        self._pool = PlayerPool(spec, self.endpoint, self._nodes, self._replicas, budget, self._tasks)
        no_games = GamePool(batch.rooms, self._nodes, self._tasks, lambda _: None)
        queue = GameQueue(batch.episodes)
        self._scaler = Scaler(
            batch, queue, self._nodes, self._replicas, no_games, {spec.name: self._pool}, lambda: batch.rooms.count
        )

    @property
    def served(self) -> Served:
        """What answers, as far as that is known."""
        return self._pool.served

    @asynccontextmanager
    async def started(self) -> AsyncIterator[None]:
        """Keep its servers and actors for the length of the block. Raises InputError if the cluster cannot."""
        await survey(self._batch, self._nodes)
        self._tasks.start(self._nodes.watch())
        self._tasks.start(self._scaler.run())
        try:
            yield
        finally:
            has_lost_calls, ending = bool(self._pool.busy), self._tasks.cancel()
            await self._pool.finish(must_hurry=has_lost_calls)
            self._budget.spent += self._budget.in_flight if has_lost_calls else 0
            self._pool.close()
            await ending

    async def complete(self, request: "Request") -> "Completion":
        """Get the model's reply, or raise SeatError. A call whose actor or replica has gone is made on another."""
        lost = 0
        while True:
            await self._wait_until_ready()
            try:
                return await self._pool.complete(request)
            except ReplicaGoneError:
                await asyncio.sleep(_POLL_S)
            except SeatLostError:
                if (lost := lost + 1) == _LOST_ACTORS:
                    raise

    def check(self) -> None:
        """Raise what any of its background work has raised."""
        self._tasks.raise_any_failure()

    def stop(self) -> None:
        """Refuse the calls that have not gone out. Call it until all have ended, since one may be on its way."""
        self._is_stopping = True
        self._pool.end_calls()

    async def _wait_until_ready(self) -> None:
        began = monotonic()
        while True:
            if self._is_stopping:
                raise SeatError("it was stopped.", "pause")
            if refusal := self._pool.refusal or self._scaler.refusal:
                raise SeatError(refusal, "stop")
            if self._replicas.replicas(self._server) if self._server else self._nodes.usable:
                return
            if not (self._server or self._scaler.wanted) and monotonic() - began > PATIENCE_S:
                raise SeatError(f"no node has been able to work for {PATIENCE_S} s.", "stop")
            await asyncio.sleep(_POLL_S)
