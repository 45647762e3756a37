"""Order pairings into waves of models that fit the GPUs together, so that each model is loaded few times."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from gptnt_ray.cluster.serving.packing import pack
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.project.errors import InputError

Models = frozenset[str]


@dataclass(frozen=True)
class Gpus:
    """What the served models need, and what the nodes have."""

    servings: Mapping[str, Serving]
    by_node: Mapping[str, int]

    def demands(self, models: Collection[str]) -> dict[tuple[str, int], float]:
        return {(m, n): self.servings[m].gpus for m in sorted(models) for n in range(self.servings[m].replicas)}

    def fit(self, models: Collection[str]) -> bool:
        return pack(self.demands(models), self.by_node) is not None

    def shortfall(self, models: Collection[str]) -> str:
        each = (f"{name}: {self.servings[name].replicas} x {self.servings[name].gpus:g}" for name in sorted(models))
        nodes = " + ".join(str(count) for count in sorted(self.by_node.values(), reverse=True) if count)
        return (
            f"{' with '.join(sorted(models))} needs {sum(self.demands(models).values()):g} GPUs at once "
            f"({', '.join(each)}), and {sum(self.by_node.values())} are available"
            f"{f' ({nodes} by node)' if '+' in nodes else ''}. A replica's GPUs must be on one node."
        )


def plan_waves(pairings: Collection[Models], gpus: Gpus) -> Iterator[Models]:
    """Each pairing is given as the served models that it needs."""
    for models in sorted(pairings, key=sorted):
        if not gpus.fit(models):
            raise InputError(f"serving: {gpus.shortfall(models)}")
    left, wave = {models for models in pairings if models}, Models()
    while left:
        wave = next_wave(left, wave, gpus)
        left = {models for models in left if not models <= wave}
        yield wave


def next_wave(pairings: Collection[Models], loaded: Models, gpus: Gpus) -> Models:
    """The wave that plays the most pairings for each model that it has to load. Each pairing must fit alone."""
    ordered = sorted(pairings, key=sorted)

    def worth(wave: Models) -> tuple[float, int]:
        played = sum(models <= wave for models in ordered)
        return played / max(len(wave - loaded), 0.5), played

    def grown(wave: Models) -> Models:
        while options := [wave | models for models in ordered if not models <= wave and gpus.fit(wave | models)]:
            wave = max(options, key=worth)
        return wave

    return max(map(grown, ordered), key=worth)
