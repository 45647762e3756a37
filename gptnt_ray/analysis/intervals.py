"""95% intervals for a rate. They need no SciPy, since `run` prints them too."""

import math
from collections.abc import Sequence
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)
_WORST_CASE_WEIGHT = 2
"""The weight, in missions, of the worst case: that a mission's attempts all go the same way."""


def interval(solved: Sequence[float], games: Sequence[float]) -> tuple[float, float]:
    """Return the 95% interval of a rate, from each mission's counts. With one game for each, it is Wilson's."""
    total = sum(games)
    rate = sum(solved) / total
    variance = sum((won - rate * played) ** 2 for won, played in zip(solved, games, strict=True)) / total**2
    return interval_around(rate, variance, games)


def interval_around(rate: float, variance: float, games: Sequence[float]) -> tuple[float, float]:
    """Return Wilson's interval at the effective number of games, given the rate's variance between missions."""
    size = _effective_games(rate, variance, games)
    centre = (rate + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    reach = _Z * math.sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return (0.0 if rate == 0 else centre - reach), (1.0 if rate == 1 else centre + reach)


def _effective_games(rate: float, variance: float, games: Sequence[float]) -> float:
    """Return how many independent games would give that variance.

    Few missions, or few wins or losses, often show too little variance by luck. So it is drawn towards the
    worst case, in which each mission counts once, and the more so the less evidence there is.
    """
    total = sum(games)
    one_game = rate * (1 - rate)
    missions = total**2 / sum(played**2 for played in games)  # Kish's count: less than theirs, if they are uneven
    if one_game == 0 or missions <= 1:
        return missions
    seen = variance / one_game
    evidence = 4 * one_game * missions
    worst = max(seen, 1 / missions)
    blend = (evidence * seen * missions / (missions - 1) + _WORST_CASE_WEIGHT * worst) / (evidence + _WORST_CASE_WEIGHT)
    return min(total, 1 / min(blend, worst))
