"""Keep a run's replicas and nodes in step with the games that it has left."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import monotonic
from typing import Generic

import ray
from ray.exceptions import RayError

from gptnt_ray.cluster.background import off_loop
from gptnt_ray.cluster.batch import Batch, Work
from gptnt_ray.cluster.nodes import Nodes
from gptnt_ray.cluster.pools.actors import Pool
from gptnt_ray.cluster.pools.games import GamePool
from gptnt_ray.cluster.queue import GameQueue, QueuedGame
from gptnt_ray.cluster.scaling.demand import Demand
from gptnt_ray.cluster.scaling.node_types import Autoscaler, Node, Size
from gptnt_ray.cluster.scaling.wait import Wait
from gptnt_ray.cluster.serving.loading import Games
from gptnt_ray.cluster.serving.replicas import ReplicaManager
from gptnt_ray.cluster.serving.waves import Models
from gptnt_ray.results.gpu_time import GpuUse

_ROOMS_PER_CPU = 8  # a core carries 30 calls a second, and 8 async rooms on a 1 s model make 16
_POLL_S, _WITHDRAWING_S = 0.2, 2


class Scaler(Generic[Work]):
    """Loads the models, asks the autoscaler for the nodes that are lacking, and leaves those that are not needed."""

    def __init__(
        self,
        batch: Batch[Work],
        queue: GameQueue[Work],
        nodes: Nodes,
        replicas: ReplicaManager,
        games: GamePool,
        players: Mapping[str, Pool],
        rooms_wanted: Callable[[], int],
    ) -> None:
        self._batch, self._queue, self._nodes, self._replicas = batch, queue, nodes, replicas
        self._games, self._players, self._rooms_wanted = games, players, rooms_wanted
        self._demand, self._wait = Demand(for_the_real_game=batch.rooms.are_launched), Wait(nodes.note)
        self.wanted: list[Node] = []
        """The nodes that are asked for."""
        self.refusal: str | None = None
        """Why no game can be played, if no node has come for the rooms."""

    async def run(self) -> None:
        """Go on until cancelled, and then stop the replicas and ask for nothing."""
        nodes = self._nodes
        refused_before = set(nodes.refusals)
        try:
            while self._batch.served or nodes.kept is not None:
                more = self._replicas.adjust(games := self._games_left())
                self._note_gpu_use(self._replicas.gpu_use(games.busy))
                if nodes.kept is not None:
                    self._state_demand(more)
                    reason = await self._wait.go_on(_listed(self.wanted), is_held_up=self._is_held_up())
                    if self.wanted and nodes.refusals.keys() - refused_before:
                        self._give_up("a new node was refused, and others would have the same code.")
                    elif reason:
                        self._stop_waiting(reason)
                await asyncio.sleep(_POLL_S)
        finally:
            self._replicas.stop_all()
            self._note_gpu_use(self._replicas.gpu_use(busy=()))
            try:
                with suppress(RayError, TimeoutError):
                    await asyncio.wait_for(off_loop(self._demand.withdraw), _WITHDRAWING_S)
            finally:
                await self._replicas.wait_until_stopped()
                self._note_gpu_use(GpuUse())

    def _note_gpu_use(self, gpus: GpuUse) -> None:
        if any(model.serving.gpus for model in self._batch.served.values()):
            self._batch.gpu_timer.note(gpus, monotonic())

    def _state_demand(self, more: list[Node]) -> None:
        nodes, games = self._nodes, Counter(actor.node_id for actor in self._games.busy for _ in range(actor.games))
        there = sorted(nodes.checked.values(), key=lambda node: (-games[node.id], not nodes.is_kept(node.id), node.id))
        needed = {ray.get_runtime_context().get_node_id(), *self._replicas.node_ids}
        choice = nodes.autoscaler.choose(there, needed, more, self._rooms_need())
        self._demand.hold({node.id for node in there if node.type and node.id in choice.kept} | nodes.joining)
        # A request takes up the node that it has brought. Were it replaced at once, that node would still look full,
        # and the autoscaler would start another. So there is no request while a new node is checked.
        self._demand.request([] if nodes.joining else choice.wanted, there, nodes.refusals)
        nodes.kept, self.wanted = choice

    def _rooms_need(self) -> Size:
        """Size the rooms of the games whose models have a node, so that none is paid for while GPUs do not come."""
        queue, rooms = self._queue, self._batch.rooms
        games = len(queue.in_play) + sum(queue.waiting(head) for head in queue.heads if self._has_models(head))
        count = max(1, min(self._rooms_wanted(), games)) if queue.heads else 0  # games in play stay where they are
        cpus = math.ceil(count / (rooms.per_actor or _ROOMS_PER_CPU))
        return Size(cpus=cpus, real_games=count if rooms.are_launched else 0)

    def _is_held_up(self) -> bool:
        if self._queue.in_play:
            return not all(map(self._has_models, self._queue.in_play))
        return not (self._games.has_vacancy and any(map(self._has_models, self._queue.heads)))

    def _stop_waiting(self, reason: str) -> None:
        """Give up the types of node that did not come, and all others too unless a pairing needs one."""
        nodes, pairings = self._nodes, self._pairings_left()
        others = nodes.autoscaler.without_more(self.wanted, nodes.checked.values())
        if self._replicas.gains_from(others, pairings):
            nodes.note(f"Only other types of node will be asked for: {reason}")
            nodes.autoscaler = others
            self._replicas.give_up(pairings, reason)
        else:
            self._give_up(reason)

    def _give_up(self, reason: str) -> None:
        """Treat the cluster as fixed from now on."""
        nodes = self._nodes
        nodes.note(f"No more nodes will be asked for: {reason}")
        nodes.autoscaler, nodes.kept, self.wanted = Autoscaler(), None, []
        self._demand.withdraw()
        if not (self._games.has_vacancy or self._queue.in_play):
            self.refusal = reason
        self._replicas.give_up(self._pairings_left(), reason)

    def _has_models(self, queued: QueuedGame[Work]) -> bool:
        return all(map(self._replicas.has_node, self._batch.served_for(queued.episode)))

    def _pairings_left(self) -> set[Models]:
        return set(self._games_left().waiting)

    def _games_left(self) -> Games:
        batch, queue = self._batch, self._queue
        one_of_each_setup = {queued.episode.setup_id: queued.episode for queued in queue.in_play}
        in_play = set(filter(None, map(batch.served_for, one_of_each_setup.values())))
        waiting = dict.fromkeys(in_play, 0)
        for head in queue.heads:
            if models := batch.served_for(head.episode):
                waiting[models] = waiting.get(models, 0) + queue.waiting(head)
        pools = [(server, pool) for name, pool in self._players.items() if (server := batch.players[name].server)]
        busy = {(server, actor.slot.number) for server, pool in pools for actor in pool.busy if actor.slot}
        return Games(waiting, in_play, busy)


def _listed(nodes: list[Node]) -> str:
    counts = Counter(node.type or "" for node in nodes)
    return " and ".join(f"{count} {name} node{'s' * (count > 1)}" for name, count in sorted(counts.items()))
