"""Place replicas on the GPUs of nodes."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from gptnt_ray.cluster.scaling.node_types import Autoscaler, Node, gpus_of

K = TypeVar("K", bound=Hashable)
_SLACK = 1e-6


class Placement(NamedTuple):
    """Where a replica is. Ray numbers a node's GPUs in its own way, so `devices` only tell which replicas share one."""

    node_id: str
    gpus: float
    devices: tuple[int, ...]

    @property
    def is_share(self) -> bool:
        return 0 < self.gpus < 1

    def must_wait_for(self, stopping: "Placement") -> bool:
        """Say whether it can be reserved only once another has stopped.

        Ray puts a share on the fullest GPU that can hold it, so Ray must have the same shares on a node as we have.
        """
        is_in_the_way = (self.is_share and stopping.is_share) or not set(self.devices).isdisjoint(stopping.devices)
        return self.node_id == stopping.node_id and is_in_the_way


def pack(
    wanted: Mapping[K, float],
    gpus_by_node: Mapping[str, int],
    placed: Iterable[Placement] = (),
    stopping: Iterable[Placement] = (),
) -> dict[K, Placement] | None:
    """Place each key beside those already `placed`, or give None. A replica never spans nodes.

    The GPUs of replicas that are `stopping` count as free, but come last among equals.
    """
    free = {node: [1.0] * count for node, count in gpus_by_node.items()}
    replicas = dict.fromkeys(free, 0)
    not_yet_free = {(each.node_id, device) for each in stopping for device in each.devices}

    def take(placement: Placement) -> None:
        replicas[placement.node_id] += 1
        for device in placement.devices:
            free[placement.node_id][device] -= min(placement.gpus, 1)

    def on(node: str, gpus: float) -> Placement | None:
        # Like Ray, a share takes the fullest GPU that can hold it.
        rooms = [(room, (node, n) in not_yet_free, n) for n, room in enumerate(free[node])]
        devices = [n for room, _, n in sorted(rooms) if room >= min(gpus, 1) - _SLACK][: math.ceil(gpus)]
        return Placement(node, gpus, tuple(devices)) if len(devices) >= gpus else None

    def tightness(placement: Placement) -> tuple[int, float, bool]:
        # The tightest fit keeps whole nodes free for large models. A replica with no GPU goes where there are fewest.
        node, devices = placement.node_id, placement.devices
        if not devices:
            return replicas[node], 0, False
        must_wait = any((node, n) in not_yet_free for n in devices)
        return sum(free[node][n] == 1 for n in devices), sum(free[node]), must_wait

    for each in placed:
        if each.node_id in free:
            take(each)
    found = {}
    for key, gpus in sorted(wanted.items(), key=lambda each: -each[1]):
        if not (options := [option for node in free if (option := on(node, gpus))]):
            return None
        found[key] = min(options, key=tightness)
        take(found[key])
    return found


def new_nodes_for(
    wanted: Mapping[K, float], nodes: Collection[Node], placed: Collection[Placement], autoscaler: Autoscaler
) -> list[Node] | None:
    """List the new nodes with which all keys could be placed, or give None if the cluster cannot grow so far."""
    spare, in_use = autoscaler.spare(nodes, len(wanted)), {each.node_id for each in placed}
    # An idle worker that is put to use counts against max_workers, as a new one does.
    kept = [node for node in nodes if not node.type or node.id in in_use or not autoscaler.types]
    others = sorted((node for node in (*nodes, *spare) if node not in kept), key=lambda node: -node.size.gpus)
    free_workers = autoscaler.free_workers(kept)
    for options in (others, others[:free_workers]):  # small nodes, unless that takes too many
        found = pack({key: gpus for key, gpus in wanted.items() if gpus}, gpus_of(kept + options), placed)
        chosen = {each.node_id for each in (found or {}).values()}
        used = [node for node in options if node.id in chosen]
        if found is not None and len(used) <= free_workers:
            return [node for node in used if node in spare]
    return None


def place(
    wanted: Mapping[K, float],
    nodes: Collection[Node],
    placed: Collection[Placement],
    autoscaler: Autoscaler,
    stopping: Collection[Placement] = (),
) -> tuple[dict[K, Placement], list[Node]]:
    """Place each key that fits now, earlier keys first, and list the new nodes that the others need."""
    here = gpus_of(nodes)
    # Sorted keys put a model's replicas side by side, and they will free their GPUs at about the same time.
    if (places := pack(dict(sorted(wanted.items())), here, placed, stopping)) is not None:
        return places, []
    places, rest, taken = {}, {key: gpus for key, gpus in wanted.items() if gpus}, list(placed)
    new = new_nodes_for(rest, nodes, taken, autoscaler)
    for key, gpus in wanted.items():
        if found := pack({key: gpus}, here, taken, stopping):
            others, with_it = {k: v for k, v in rest.items() if k != key}, [*taken, found[key]]
            # A small replica may not take the only place where a large one would fit.
            if (then := new_nodes_for(others, nodes, with_it, autoscaler)) is not None or new is None:
                places, rest, taken, new = places | found, others, with_it, then
    if new is None:  # not all can be had, so ask for as much as can
        in_use, smallest = {each.node_id for each in placed}, min(rest.values(), default=math.inf)
        free_workers = autoscaler.free_workers([node for node in nodes if node.id in in_use])
        spare = [node for node in autoscaler.spare(nodes, len(wanted)) if node.size.gpus >= smallest]
        new = spare[: min(free_workers, len(rest))]
    return places, new
