"""Order pairings into waves of models that fit together, so that each is loaded seldom."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Self

from gptnt_ray.cluster.scaling.node_types import Autoscaler, Node, gpus_of
from gptnt_ray.cluster.serving.packing import pack
from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.serving import Serving

Models = frozenset[str]


@dataclass(frozen=True)
class Gpus:
    """What the served models need, and what the nodes have."""

    servings: Mapping[str, Serving]
    by_node: Mapping[str, int]
    autoscaler: Autoscaler = field(default_factory=Autoscaler)
    _fits: dict[Models, bool] = field(default_factory=dict, init=False, repr=False, compare=False)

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
        if (key := Models(models)) not in self._fits:
            self._fits[key] = pack(self.demands(models), self.by_node) is not None
        return self._fits[key]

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


def plan_waves(pairings: Collection[Models], gpus: Gpus, loaded: Collection[str] = ()) -> Iterator[Models]:
    """List the waves that follow the models `loaded`. Each pairing is given as the served models that it needs."""
    for models in sorted(pairings, key=sorted):
        if not gpus.fit(models):
            raise InputError(f"serving: {gpus.shortfall(models)}")
    left, wave = {models for models in pairings if models}, Models(loaded)
    while left:
        wave = _next_wave(left, wave, gpus)
        left = {models for models in left if not models <= wave}
        yield wave


def _next_wave(pairings: Collection[Models], loaded: Models, gpus: Gpus) -> Models:
    """Choose the wave that plays the most pairings for each model that it loads. Each pairing must fit alone."""
    ordered = sorted(pairings, key=sorted)

    @cache
    def worth(wave: Models) -> tuple[float, int]:
        played = sum(models <= wave for models in ordered)
        return played / max(len(wave - loaded), 0.5), played

    @cache
    def grown(wave: Models) -> Models:
        options = [wave | models for models in ordered if not models <= wave and gpus.fit(wave | models)]
        return grown(max(options, key=worth)) if options else wave

    return max(map(grown, ordered), key=worth)
