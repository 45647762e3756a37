"""Tell the autoscaler which nodes a run wants, by means of placement groups that nothing runs in.

They end with the driver, however it ends. Ray's `request_resources` would outlive it, and overwrite others' requests.
"""

from collections.abc import Collection

import ray
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from gptnt_ray.cluster.scaling.node_types import Node
from gptnt_ray.cluster.startup import GAME_RESOURCE

_NODE_ID = "ray.io/node-id"


class Demand:
    """The placement groups that stand for the nodes that a run keeps, and for those that it asks for."""

    def __init__(self, *, for_the_real_game: bool) -> None:
        self._for_the_real_game = for_the_real_game
        self._holds: dict[str, PlacementGroup] = {}
        self._requests: list[PlacementGroup] = []
        self._requested: object = None

    def hold(self, node_ids: set[str]) -> None:
        """Keep these nodes from counting as idle, and no others. Reserving one byte is enough."""
        for node_id in self._holds.keys() - node_ids:
            _remove(self._holds.pop(node_id))
        for node_id in node_ids - self._holds.keys():
            self._holds[node_id] = placement_group([{"memory": 1}], bundle_label_selector=[{_NODE_ID: node_id}])

    def request(self, wanted: Collection[Node], there: Collection[Node], refused: Collection[str]) -> None:
        """Ask for these new nodes, and no others."""
        known = sorted({node.id for node in there}.union(refused))
        if (requested := (sorted(node.size for node in wanted), known)) != self._requested:
            while self._requests:
                _remove(self._requests.pop())
            self._requested = requested
            self._add_requests(wanted, there, known)

    def withdraw(self) -> None:
        """Ask for no node, and hold none."""
        self.request((), (), ())
        self.hold(set())

    def _add_requests(self, wanted: Collection[Node], there: Collection[Node], known: list[str]) -> None:
        # A request must stay off the nodes that we use, or it would take what a replica or a game is about to reserve.
        elsewhere = [{_NODE_ID: f"!in({','.join(known)})"}] if known else None
        cpus = []
        for node in wanted:
            bundle = {"GPU": node.size.gpus, GAME_RESOURCE: node.size.real_games if self._for_the_real_game else 0}
            if bundle := {name: count for name, count in bundle.items() if count}:
                self._requests.append(placement_group([{**bundle}], bundle_label_selector=elsewhere))
            else:
                cpus.append({"CPU": float(node.size.cpus)})
        if cpus:
            # Our actors reserve no CPU, so to the autoscaler all CPUs look free. So each node that
            # is there or on its way gets a bundle too, and no two bundles may share a node.
            others = sum(node.size.cpus > 0 for node in (*there, *wanted)) - len(cpus)
            self._requests.append(placement_group(cpus + [{"CPU": 0.01}] * others, "STRICT_SPREAD"))


def _remove(group: PlacementGroup) -> None:
    if ray.is_initialized():  # a withdrawal that hung may wake after the run, and Ray would start itself again
        remove_placement_group(group)
