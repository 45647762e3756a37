"""Add scored items up: into GPTNT's `metrics.json`, and into accuracies with counts and intervals."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import get_args

from gptnt_ray.analysis.intervals import interval
from gptnt_ray.drawing.canvas import Size
from gptnt_ray.results.statics import Accuracy
from gptnt_ray.statics.items import Item
from gptnt_ray.statics.scorers import Score, Validity

Metrics = dict[str, dict[str, float]]
_SLICES = ("module", "detect", "hallucination_type", "question_type")


@dataclass(frozen=True)
class ScoredItem:
    """An item without its pictures, and the score of its answer, which is None while it is owed."""

    item: Item
    score: Score | None


def accuracy(items: Sequence[ScoredItem]) -> Accuracy:
    """Count the right answers. The interval runs from all owed items being wrong to all being right."""
    scores = [each.score for each in items if each.score]
    right, owed = sum(score.is_right for score in scores), len(items) - len(scores)
    (low, _), (_, high) = (_interval([1] * n + [0] * (len(items) - n)) for n in (right, right + owed))
    chances = [chance for each in items if (chance := each.item.chance) is not None]
    return Accuracy(
        planned=len(items),
        answered=len(scores),
        right=right,
        accuracy=None if owed else right / len(items),
        interval=(low, high),
        chance=fmean(chances) if len(chances) == len(items) else None,
    )


def accuracies(items: Iterable[ScoredItem], groups_of: Callable[[Item], Iterable[str]]) -> dict[str, Accuracy]:
    """Give the accuracy of each group. An item may be in several."""
    groups = defaultdict(list)
    for each in items:
        for name in set(groups_of(each.item)):
            groups[name].append(each)
    return {name: accuracy(groups[name]) for name in sorted(groups)}


def metrics(scored: Sequence[tuple[Item, Score]], size: Size | None) -> Metrics:
    """Give each scorer's means, and then `count`, `ci_low` and `ci_high` for each. `size` is a point's picture's."""
    measures: list[tuple[str, str, float, Callable[[Score], float]]] = [("", "", 1, lambda score: score.is_right)]
    if size:
        measures += [
            ("_normalized_euclidean_distance", "", 1, lambda score: score.euclidean),
            ("_absolute_distance", "", sum(size), lambda score: score.manhattan),
            *(("_coordinate_validator", f"={kind}", 1, _has_validity(kind)) for kind in get_args(Validity)),
        ]
    means: Metrics = {name + suffix: {} for suffix, *_ in measures for name in _SLICES}
    extras: Metrics = {"count": {}, "ci_low": {}, "ci_high": {}}
    for (name, key), scores in sorted(_sliced(scored).items()):
        for suffix, ending, most, share_of in measures:
            shares = [float(share_of(score)) for score in scores]
            means[name + suffix][key + ending] = fmean(shares) * most
            low, high = _interval(shares)
            for table, value in zip(extras.values(), (len(shares), low * most, high * most), strict=True):
                table[f"{name}{suffix}.{key}{ending}"] = value
    return means | extras


def _sliced(scored: Iterable[tuple[Item, Score]]) -> dict[tuple[str, str], list[Score]]:
    slices = defaultdict(list)
    for item, score in scored:
        for place in set(_places(item)):
            slices[place].append(score)
    return slices


def _places(item: Item) -> Iterator[tuple[str, str]]:
    """Yield each scorer and key that an item counts in. As in GPTNT, an unanswerable one has a scorer to itself."""
    modules = item.tagged("module")
    for name in ("hallucination_type",) if item.is_unanswerable else _SLICES:
        if name == "module":
            yield from ((name, key) for key in ("total", *modules))
            continue
        for value in item.tagged(name):
            yield from ((name, f"{value}.{key}") for key in ("total", *(f"module.{each}" for each in modules)))


def _has_validity(kind: Validity) -> Callable[[Score], float]:
    return lambda score: score.validity == kind


def _interval(shares: Sequence[float]) -> tuple[float, float]:
    return interval(shares, [1] * len(shares))
