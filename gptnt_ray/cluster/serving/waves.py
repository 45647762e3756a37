"""Place replicas on GPUs, and order pairings into waves of models that fit together, so that each is loaded seldom."""

import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self, TypeVar

from gptnt_ray.cluster.scaling.node_types import Autoscaler, Node, gpus_of
from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.serving import Serving

K = TypeVar("K", bound=Hashable)
Models = frozenset[str]
_SLACK = 1e-6


def pack(
    wanted: Mapping[K, float], gpus_by_node: Mapping[str, int], placed: Iterable[tuple[str, float]] = ()
) -> dict[K, str] | None:
    """Choose a node for each key, beside those already `placed`, or give None. A replica never spans nodes."""
    free = {node: [1.0] * count for node, count in gpus_by_node.items()}
    replicas = dict.fromkeys(free, 0)
    for node, gpus in sorted(placed, key=lambda each: -each[1]):
        if node in free:
            free[node] = _after(free[node], gpus) or []
            replicas[node] += 1
    nodes = {}
    for key, gpus in sorted(wanted.items(), key=lambda each: -each[1]):
        options = {node: left for node in free if (left := _after(free[node], gpus)) is not None}
        if not options:
            return None
        # The tightest fit keeps whole nodes free for large models. A replica with no GPU goes where there are fewest.
        node = min(options, key=lambda n: _tightness(free[n], options[n]) if gpus else (replicas[n], 0))
        nodes[key], free[node] = node, options[node]
        replicas[node] += 1
    return nodes


def place(
    wanted: Mapping[K, float], nodes: Collection[Node], placed: Collection[tuple[str, float]], autoscaler: Autoscaler
) -> tuple[dict[K, str], list[Node]]:
    """Choose a node for each key that fits now, earlier keys first, and list the new nodes that the others need."""
    here = gpus_of(nodes)
    if (places := pack(wanted, here, placed)) is not None:
        return places, []
    spare = autoscaler.spare(nodes, len(wanted))

    def grown(rest: Mapping[K, float], taken: Collection[tuple[str, float]]) -> list[Node] | None:
        # An idle worker that is put to use counts against max_workers, as a new one does.
        kept = [node for node in nodes if not node.type or node.id in dict(taken)]
        others = sorted((node for node in (*nodes, *spare) if node not in kept), key=lambda node: -node.size.gpus)
        free_workers = autoscaler.free_workers(kept)
        for options in (others, others[:free_workers]):  # small nodes, unless that takes too many
            found = pack(rest, gpus_of(kept + options), taken)
            used = [node for node in options if node.id in (found or {}).values()]
            if found is not None and len(used) <= free_workers:
                return [node for node in used if node in spare]
        return None

    places, rest, taken = {}, {key: gpus for key, gpus in wanted.items() if gpus}, list(placed)
    new = grown(rest, taken)
    for key, gpus in wanted.items():
        if spot := pack({key: gpus}, here, taken):
            others, with_it = {k: v for k, v in rest.items() if k != key}, [*taken, (spot[key], gpus)]
            # A small replica may not take the only place where a large one would fit.
            if (then := grown(others, with_it)) is not None or new is None:
                places, rest, taken, new = places | spot, others, with_it, then
    if new is None:  # not all can be had, so ask for as much as can
        free_workers = autoscaler.free_workers([node for node in nodes if node.id in dict(placed)])
        smallest = min(rest.values(), default=math.inf)
        new = [node for node in spare if node.size.gpus >= smallest][: min(free_workers, len(rest))]
    return places, new


def _after(free: list[float], gpus: float) -> list[float] | None:
    """What is left of each GPU. Like Ray, a share takes the fullest GPU that can hold it."""
    left, part = sorted(free), min(gpus, 1)
    for _ in range(math.ceil(gpus)):
        index = next((n for n, room in enumerate(left) if room >= part - _SLACK), None)
        if index is None:
            return None
        left[index] -= part
    return left


def _tightness(before: list[float], after: list[float]) -> tuple[int, float]:
    return before.count(1) - after.count(1), sum(after)


@dataclass(frozen=True)
class Gpus:
    """What the served models need, and what the nodes have."""

    servings: Mapping[str, Serving]
    by_node: Mapping[str, int]
    autoscaler: Autoscaler = field(default_factory=Autoscaler)

    @classmethod
    def at_most(cls, servings: Mapping[str, Serving], nodes: Collection[Node], autoscaler: Autoscaler) -> Self:
        """Count the GPUs of the nodes that are there, or that the cluster can grow to."""
        replicas = sum(serving.replicas for serving in servings.values())
        return cls(servings, gpus_of(autoscaler.fully_grown(nodes, replicas)), autoscaler)

    def demands(self, models: Collection[str]) -> dict[tuple[str, int], float]:
        """Give the GPUs of each replica of these models."""
        return {(m, n): self.servings[m].gpus for m in sorted(models) for n in range(self.servings[m].replicas)}

    def fit(self, models: Collection[str]) -> bool:
        """Say whether these models can be loaded together."""
        return pack(self.demands(models), self.by_node) is not None

    def shortfall(self, models: Collection[str]) -> str:
        """Say why these models do not fit."""
        each = (f"{name}: {self.servings[name].replicas} x {self.servings[name].gpus:g}" for name in sorted(models))
        nodes = " + ".join(str(count) for count in sorted(self.by_node.values(), reverse=True) if count)
        supply = f"{sum(self.by_node.values())} are available{f' ({nodes} by node)' if '+' in nodes else ''}"
        if self.autoscaler.types:
            supply = f"the autoscaler can start at most {self.autoscaler}"
        unsized = "".join(
            f" The node type {name} is not counted, since its `resources` state no GPUs or CPUs."
            for name in self.autoscaler.unsized_types
        )
        return (
            f"{' with '.join(sorted(models))} needs {sum(self.demands(models).values()):g} GPUs at once "
            f"({', '.join(each)}), and {supply}. A replica's GPUs must be on one node.{unsized}"
        )


def plan_waves(pairings: Collection[Models], gpus: Gpus) -> Iterator[Models]:
    """List the waves of a run. Each pairing is given as the served models that it needs."""
    for models in sorted(pairings, key=sorted):
        if not gpus.fit(models):
            raise InputError(f"serving: {gpus.shortfall(models)}")
    left, wave = {models for models in pairings if models}, Models()
    while left:
        wave = next_wave(left, wave, gpus)
        left = {models for models in left if not models <= wave}
        yield wave


def next_wave(pairings: Collection[Models], loaded: Models, gpus: Gpus) -> Models:
    """Choose the wave that plays the most pairings for each model that it loads. Each pairing must fit alone."""
    ordered = sorted(pairings, key=sorted)

    def worth(wave: Models) -> tuple[float, int]:
        played = sum(models <= wave for models in ordered)
        return played / max(len(wave - loaded), 0.5), played

    def grown(wave: Models) -> Models:
        while options := [wave | models for models in ordered if not models <= wave and gpus.fit(wave | models)]:
            wave = max(options, key=worth)
        return wave

    return max(map(grown, ordered), key=worth)
