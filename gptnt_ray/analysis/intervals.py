"""95% intervals for a solve rate."""

import math
from collections.abc import Sequence
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def interval(solved: Sequence[int], games: Sequence[int]) -> tuple[float, float]:
    """Wilson's interval, given the counts for each mission.

    Attempts at one mission resemble each other, so they count as fewer independent games: as many as
    would give the variance seen between missions. With one game per mission this is plain Wilson.
    """
    total, missions = sum(games), len(games)
    rate = sum(solved) / total
    spread = sum((won - rate * played) ** 2 for won, played in zip(solved, games, strict=True)) / total**2
    size = min(total, rate * (1 - rate) / spread) if spread > 1e-12 else missions
    centre = (rate + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    reach = _Z * math.sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return (0.0 if rate == 0 else centre - reach), (1.0 if rate == 1 else centre + reach)
