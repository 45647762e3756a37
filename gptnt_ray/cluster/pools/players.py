"""The actors of a run's players and people."""

import asyncio
import logging
import math
import pickle
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import ray
from ray.exceptions import RayError

from gptnt_ray.cluster.actors.player import HumanActor, PlayerActor
from gptnt_ray.cluster.actors.remote_seat import describe
from gptnt_ray.cluster.background import Tasks, answer
from gptnt_ray.cluster.batch import PoolSpec
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.limits.endpoint import Endpoint
from gptnt_ray.cluster.nodes import Nodes
from gptnt_ray.cluster.pools.actors import EXCHANGE_S, ManagedActor, Pool, lack_cpu
from gptnt_ray.cluster.serving.replicas import ReplicaManager, ReplicaSlot
from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import SeatError, SeatLostError
from gptnt_ray.models.facts import EndpointFacts, fallback_note
from gptnt_ray.models.limiter import REPLICA_GONE, Quota
from gptnt_ray.system.open_files import most_open_files

if TYPE_CHECKING:
    from gptnt_ray.models.request import Completion, Request

_QUOTA_S = 3 * EXCHANGE_S
_FINISH_S, _HURRIED_FINISH_S = 5, 0.5
_SHARE_OF_FILES = 0.75  # that an actor's seats may hold as connections
_log = logging.getLogger(__name__)


class PlayerPool(Pool):
    """One player's actors. Every 0.25 s each reports its usage and gets a new quota, so no call waits on us."""

    def __init__(
        self, spec: PoolSpec, endpoint: Endpoint, nodes: Nodes, replicas: ReplicaManager, budget: Budget, tasks: Tasks
    ) -> None:
        self.endpoint = endpoint
        self._spec, self._nodes, self._replicas, self._budget, self._tasks = spec, nodes, replicas, budget, tasks
        self._wanted = spec.count
        self._facts = EndpointFacts(spec.served)
        self._has_fallen_back = False
        self._call_numbers = count()
        self._unread_reports: dict[ManagedActor, object] = {}
        """An actor gives each report once, so it must outlast a wait that is cancelled."""
        self._actors = []

    @property
    def refusal(self) -> str | None:
        """Why the player can make no more calls, if so."""
        return self._replicas.failures.get(self._spec.server or "") or self.endpoint.refusal

    def take(self) -> ManagedActor:
        """Choose the least busy actor. A served model has some beside each replica, so its replicas share the load.

        While none of them is up, any actor will do. Its seats wait there, and move when one is.
        """
        replicas, name = self._replicas, self._spec.server
        slots: list[ReplicaSlot | None] = [*replicas.replicas(name)] if name else [None]
        slots = slots or [actor.slot for actor in self._alive()][:1] or [None]
        self._actors = self._alive()
        self._grow_if_full()
        for slot in slots:
            each = math.ceil(self._wanted / (replicas.models[name].serving.replicas if name else 1))
            for _ in range(each - sum(actor.slot == slot and not actor.is_leaving for actor in self._actors)):
                self._start(slot)
        actor = min((a for a in self._actors if a.slot in slots), key=lambda actor: (actor.is_leaving, actor.games))
        actor.games += 1
        return actor

    @property
    def served(self) -> Served:
        return self._facts.served

    async def preflight(self, config_keys: list[str], pictures: int) -> list[str]:
        """Have one actor send the preflight, and give its cautions. Every actor is then told what it found."""
        facts, cautions = await self._call("preflight", config_keys, pictures)
        self._learn(facts)
        return list(cautions)

    async def complete(self, request: "Request") -> "Completion":
        """Have one actor make a call that belongs to no game. The first reply serves as the preflight."""
        call_id = f"call {next(self._call_numbers)}"
        found: tuple[Completion, EndpointFacts] = await self._call("complete", request, call_id)
        completion, facts = found
        self._budget.settle(call_id, completion.usage.cost_usd or 0)  # its actor may not live to report it
        if fault := self._facts.note_served(facts.served):  # each actor's first reply may be from another model
            raise fault
        if facts.has_answered and not self._facts.has_answered:
            self._learn(facts)
        return completion

    def end_calls(self) -> None:
        """Refuse such calls as have not gone out."""
        for actor in self._alive():
            actor.handle.end_calls.remote()

    async def finish(self, *, must_hurry: bool) -> None:
        """Collect the cost of the last calls. An actor that is still starting has made none."""

        async def collect(actor: ManagedActor) -> None:
            await self._read_report(actor)
            await self._exchange(actor)

        with suppress(TimeoutError):
            async with asyncio.timeout(_HURRIED_FINISH_S if must_hurry else _FINISH_S):
                await asyncio.gather(*(collect(actor) for actor in self._alive() if actor.has_answered))

    async def _call(self, method: str, *arguments: object) -> Any:
        actor = self.take()
        try:
            found = await answer(getattr(actor.handle, method).remote(*arguments))
        except RayError as error:
            await actor.check()
            raise SeatLostError(describe(error), "resume") from None
        finally:
            actor.games -= 1
        if isinstance(found, SeatError):
            raise found
        return found

    def _learn(self, facts: EndpointFacts) -> None:
        self._facts.add(facts)
        for actor in self._alive():
            self._tell_facts(actor)

    def _tell_facts(self, actor: ManagedActor) -> None:
        self._tasks.start(actor.expect(actor.handle.learn.remote(self._facts)))

    def _grow_if_full(self) -> None:
        """Want another actor if all are busy, and either lack CPU that could be had or could run out of open files."""
        fewest = min((actor.games for actor in self._actors), default=0)
        lacks_files = fewest >= _SHARE_OF_FILES * most_open_files()
        if fewest and (lacks_files or lack_cpu(self._actors, self._nodes.usable.values())):
            self._wanted = len(self._actors) + 1

    @cached_property
    def _pickled_spec(self) -> bytes:
        """Pickle the spec ourselves, so that the actor is running before it loads the model libraries."""
        return pickle.dumps(replace(self._spec, client=None))

    def _start(self, slot: ReplicaSlot | None) -> None:
        nodes, per_node = self._nodes, Counter(actor.node_id for actor in self._actors)
        # Each player begins its round of the nodes elsewhere, or all first actors would share one.
        spread = sorted(nodes.usable, key=lambda node_id: hash((node_id, self._spec.name)))
        here = ray.get_runtime_context().get_node_id()  # for a real game that must move while no node is usable
        emptiest = min(spread, key=lambda key: per_node[key] / nodes.usable[key].cpus, default=here)
        node_id = slot.node_id if slot else emptiest
        self._actors.append(actor := ManagedActor(nodes, node_id, PlayerActor, self._pickled_spec))
        actor.slot = slot
        if self._facts.has_answered:
            self._tell_facts(actor)
        self._tasks.start(self._keep_exchanging(actor))

    async def _keep_exchanging(self, actor: ManagedActor) -> None:
        while not actor.is_gone:
            await self._exchange(actor)
            await asyncio.sleep(EXCHANGE_S)
            is_unloaded = self._spec.server and self._replicas.is_unloaded(self._spec.server, actor.slot)
            if (is_unloaded or actor.is_leaving) and not actor.games:
                await self._exchange(actor)
                actor.kill()
        self.endpoint.forget(actor)
        self._budget.forget(actor)

    async def _exchange(self, actor: ManagedActor) -> None:
        self._unread_reports[actor] = actor.handle.exchange.remote(self._quota(actor))
        await self._read_report(actor)

    async def _read_report(self, actor: ManagedActor) -> None:
        if actor not in self._unread_reports:
            return
        with suppress(RayError):  # its ManagedActor notices
            report = await answer(self._unread_reports[actor])
            actor.has_answered = True
            if report.latest_fault:
                _log.debug("A call of %s failed: %s", self._spec.name, report.latest_fault)
            if report.fallback and not self._has_fallen_back:
                self._has_fallen_back = True
                self._nodes.note(f"Note: {fallback_note(self._spec.name, report.fallback)}")
            self.endpoint.note_report(actor, report)
            self._budget.note_report(actor, report)
            actor.note_cpu(report.cpu_share)
        del self._unread_reports[actor]

    def _quota(self, actor: ManagedActor) -> Quota:
        quota = self.endpoint.quota_for(actor, actor.slot)
        usd, left = self._budget.allow(actor), self._budget.left
        quota = replace(quota, usd=usd, usd_in_all=left, refusal=self.refusal, lasts_s=_QUOTA_S)
        if self._spec.server is None:
            return quota
        up = self._replicas.replicas(self._spec.server)
        if actor.slot in up:
            return replace(quota, replica=up[actor.slot])
        return replace(quota, calls=0, refusal=quota.refusal or (REPLICA_GONE if up else None))


class HumanPool(Pool):
    """One person's actor. It is on the driver's own node, since its page is served on loopback."""

    def __init__(self, spec: PoolSpec, nodes: Nodes, tasks: Tasks, note: Callable[[str], None]) -> None:
        self._spec, self._nodes, self._tasks, self._note = spec, nodes, tasks, note
        self._actors = []

    def take(self) -> ManagedActor:
        """Give the actor, and start it if need be."""
        if not self._alive():
            manuals = {key: config.manual for key, config in self._spec.configs.items() if config.manual}
            here = ray.get_runtime_context().get_node_id()
            self._actors = [ManagedActor(self._nodes, here, HumanActor, self._spec.name, manuals)]
            self._tasks.start(self._announce(self._actors[0]))
        self._actors[0].games += 1
        return self._actors[0]

    async def finish(self) -> None:
        """Tell the page that the run is over."""
        for actor in self._alive():
            with suppress(RayError, TimeoutError):
                await asyncio.wait_for(answer(actor.handle.close.remote()), _HURRIED_FINISH_S)

    async def _announce(self, actor: ManagedActor) -> None:
        with suppress(RayError):  # its game fails, and says why
            self._note(f"{self._spec.name} plays at {await actor.handle.address.remote()}")
