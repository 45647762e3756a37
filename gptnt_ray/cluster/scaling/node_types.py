"""The nodes that an autoscaler can start, and which of them a run should keep or ask for."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any, NamedTuple, Self

from gptnt_ray.cluster.startup import GAME_RESOURCE


class Size(NamedTuple):
    """What a node offers."""

    cpus: int = 0
    gpus: int = 0
    real_games: int = 0

    @classmethod
    def of(cls, resources: Mapping[str, float]) -> Self:
        """Read it from Ray's resources."""
        return cls(*(int(resources.get(name, 0)) for name in ("CPU", "GPU", GAME_RESOURCE)))


@dataclass(frozen=True)
class Node:
    """One machine of the cluster, or one that the autoscaler could start."""

    id: str
    address: str
    size: Size
    type: str | None = None
    """Its node type, if the autoscaler starts and ends it."""

    @property
    def cpus(self) -> int:
        """At least one, since a node that states only GPUs can run actors too."""
        return max(1, self.size.cpus)


@dataclass(frozen=True)
class NodeType:
    """A kind of worker in the autoscaler's config. Its size is all zeros if the config does not state it."""

    name: str
    size: Size
    min_workers: int
    max_workers: int


class Choice(NamedTuple):
    """The ids of the nodes that a run keeps, and the nodes that it asks for."""

    kept: set[str]
    wanted: list[Node]


@dataclass(frozen=True)
class Autoscaler:
    """The limits of a cluster's autoscaler. With no types it stands for a fixed cluster."""

    types: Sequence[NodeType] = ()
    max_workers: int = 0
    unsized_workers: int = 0
    """How many workers it starts unasked whose size is known only when they join, as over SSH."""
    unsized_types: Sequence[str] = ()
    """The types that it could start, but that cannot be asked for, since their size is not stated."""
    set_aside: int = 0
    """How many of `max_workers` replicas may not take, since the real game needs a node too."""

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Read Ray's autoscaling config."""
        types, most = [], config["max_workers"]
        for name, each in config["available_node_types"].items():
            limit = min(most, each.get("max_workers", 0 if name == config["head_node_type"] else most))
            types.append(NodeType(name, Size.of(each.get("resources") or {}), each.get("min_workers", 0), limit))
        sized = [each for each in types if any(each.size) and each.max_workers]
        unsized = [each for each in types if not any(each.size)]
        could_grow = [each.name for each in unsized if each.max_workers > each.min_workers]
        return cls(sized, most, sum(each.min_workers for each in unsized), could_grow)

    def __str__(self) -> str:
        def described(each: NodeType) -> str:
            counts = zip(each.size, ("CPU", "GPU", GAME_RESOURCE), strict=True)
            return f"{each.max_workers} x {each.name} ({', '.join(f'{n} {name}' for n, name in counts if n)})"

        return f"{', '.join(map(described, self.types))}, with max_workers {self.max_workers}"

    def type_of(self, size: Size) -> str | None:
        """Name a worker's type. It goes by size, since not every cluster tells a node its type."""
        names = {each.size: each.name for each in reversed(self.types)}
        return names.get(size) or names.get(size._replace(cpus=0))  # a config may leave the CPUs to be found

    def for_the_real_game(self, nodes: Collection[Node]) -> Self:
        """Set a worker aside for the real game, unless a GPU node or one that is always there can show it."""
        sizes = [node.size for node in nodes if not node.type]
        sizes += [each.size for each in self.types if each.size.gpus or each.min_workers]
        return replace(self, set_aside=0 if any(size.real_games for size in sizes) else 1)

    def without_more(self, undelivered: Collection[Node], nodes: Collection[Node]) -> Self:
        """Limit each type that the cloud did not deliver to the nodes of it that are there."""
        lacking, there = {node.type for node in undelivered}, Counter(node.type for node in nodes)
        types = [
            NodeType(each.name, each.size, 0, there[each.name]) if each.name in lacking else each for each in self.types
        ]
        return replace(self, types=types)

    def spare(self, nodes: Collection[Node], most: int) -> list[Node]:
        """List up to `most` more nodes of each type, as its own limit allows. Those with the most GPUs are first."""
        taken, ids, spare = Counter(node.type for node in nodes), {node.id for node in nodes}, []
        for each in sorted(self.types, key=lambda each: -each.size.gpus):
            names = (name for number in count() if (name := f"{each.name} {number}") not in ids)
            left = max(0, min(most, each.max_workers - taken[each.name]))
            spare += [Node(name, "", each.size, each.name) for name in islice(names, left)]
        return spare

    def free_workers(self, nodes: Collection[Node]) -> int:
        """Count the further workers that replicas may have, beside these nodes."""
        counts = Counter(node.type for node in nodes)
        taken = sum(max(counts[each.name], 0 if each.size.gpus else each.min_workers) for each in self.types)
        return max(0, self.max_workers - self.set_aside - taken)

    def fully_grown(self, nodes: Collection[Node], replicas: int) -> list[Node]:
        """List the nodes of the cluster at its most GPUs, as far as so many replicas could use them."""
        grown = [node for node in nodes if not (node.type and self.types)]
        for each in self.types:
            grown += [Node(f"{each.name} {n}", "", each.size, each.name) for n in range(each.min_workers)]
        return grown + self.spare(grown, replicas)[: self.free_workers(grown)]

    def choose(self, nodes: Sequence[Node], needed: Collection[str], more: Sequence[Node], rooms: Size) -> Choice:
        """Choose the nodes to keep and to ask for.

        `nodes` are those that are there, the busiest first. Those in `needed` stay, and replicas need `more`.
        Rooms get what they need from these, then from other nodes that are there, and then from new ones.
        """
        chosen = [node for node in nodes if not node.type or node.id in needed]
        for each in self.types:  # these are paid for whether or not they are used
            lacking = each.min_workers - sum(node.type == each.name for node in chosen)
            others = [node for node in nodes if node.type == each.name and node not in chosen]
            chosen += others[: max(0, lacking)]
        chosen += more
        while _workers(chosen) < self.max_workers and (node := self._next_for_rooms(nodes, chosen, rooms)):
            chosen.append(node)
        wanted = [node for node in chosen if node not in nodes]
        if len(wanted) == len(chosen) and (not more or _workers(chosen) < self.max_workers):
            chosen += nodes[:1]  # games go on here until a cheaper node has come
        return Choice({node.id for node in chosen if node in nodes}, wanted)

    def _next_for_rooms(self, nodes: Sequence[Node], chosen: Collection[Node], rooms: Size) -> Node | None:
        """Give one more node if rooms lack something: best with no GPUs, already there, and just large enough."""
        there = [node for node in nodes if node not in chosen]
        new = self.spare({*nodes, *chosen}, 1)
        games = rooms.real_games - sum(node.size.real_games for node in chosen)
        cpus = rooms.cpus - sum(node.cpus for node in chosen)
        options = []
        if games > 0:
            new.sort(key=lambda node: (-min(games, node.size.real_games), node.size))
            options = [node for node in there + new if node.size.real_games]
        if cpus > 0 and not options:
            new.sort(key=lambda node: (-min(cpus, node.cpus), node.size))
            options = [node for node in there + new if not (node.size.gpus and chosen)]  # GPUs only if nothing else
        return min(options, key=lambda node: node.size.gpus > 0, default=None)


def _workers(nodes: Collection[Node]) -> int:
    return sum(node.type is not None for node in nodes)


def gpus_of(nodes: Iterable[Node]) -> dict[str, int]:
    """Give each node's GPUs, by its id."""
    return {node.id: node.size.gpus for node in nodes}
