"""Intervals that hold however the uncertain games end. They need no SciPy, since `run` prints them too."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)
_WORST_CASE_WEIGHT = 2
"""The weight, in missions, of the worst case: that a mission's attempts all go the same way."""
_STEPS_FOR_FRACTIONS = 200


def interval(solved: Sequence[float], games: Sequence[float], most: Sequence[float] = ()) -> tuple[float, float]:
    """Return the 95% interval of a rate, from each mission's counts. With one game for each, it is Wilson's.

    If each mission's wins may be anything from `solved` to `most`, it spans the intervals of all those endings.
    """
    bounds = [interval_around(rate, variance, games) for rate, variance in endings(solved, most or solved, games)]
    return min(low for low, _ in bounds), max(high for _, high in bounds)


def endings(least: Sequence[float], most: Sequence[float], games: Sequence[float]) -> Iterator[tuple[float, float]]:
    """Yield each mean that the missions' counts allow, with a bound on its variance between missions.

    To lose every uncertain game does not always give the lowest bound: a few wins can add more to the variance
    than to the mean. So every total is tried, with the wins given to the missions where they add most variance.
    """
    kinds = Counter(zip(least, most, games, strict=True))
    lowest, highest, size = sum(least), sum(most), sum(games)
    are_whole = all(low % 1 == high % 1 == 0 for low, high, _ in kinds if low != high)
    steps = round(highest - lowest) if are_whole else _STEPS_FOR_FRACTIONS
    for total in (*(lowest + (highest - lowest) * step / steps for step in range(steps)), highest):
        mean, spare = total / size, total - lowest
        squares = sum(count * (low - mean * played) ** 2 for (low, _, played), count in kinds.items())
        # A square lies below its chord, so the chord's slope bounds what each further win adds.
        chords = [(low + high - 2 * mean * n, count * (high - low)) for (low, high, n), count in kinds.items()]
        for slope, room in sorted(chords, reverse=True):
            wins = min(room, spare)
            squares += slope * wins
            spare -= wins
        yield mean, max(0.0, squares) / size**2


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
