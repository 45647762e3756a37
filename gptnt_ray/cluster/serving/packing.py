"""Which node each replica goes on. A replica never spans nodes, and a share never spans GPUs."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
_SLACK = 1e-6


def pack(
    wanted: Mapping[K, float], gpus_by_node: Mapping[str, int], placed: Iterable[tuple[str, float]] = ()
) -> dict[K, str] | None:
    """A node for each key, beside the (node, GPUs) already `placed`. None if they do not all fit."""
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


def _after(free: list[float], gpus: float) -> list[float] | None:
    """What is left of each GPU. Like Ray, a share takes the fullest GPU that can hold it."""
    left, part = sorted(free), min(gpus, 1)
    for _ in range(int(gpus) or bool(gpus)):
        index = next((n for n, room in enumerate(left) if room >= part - _SLACK), None)
        if index is None:
            return None
        left[index] -= part
    return left


def _tightness(before: list[float], after: list[float]) -> tuple[int, float]:
    return before.count(1) - after.count(1), sum(after)
