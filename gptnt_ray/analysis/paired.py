"""Compare two sets of games on the missions that they share. The mission is the unit, not the attempt."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import polars as pl

from gptnt_ray.analysis.study import IS_FINISHED
from gptnt_ray.config.errors import InputError

ALPHA, POWER = 0.05, 0.8
_quantile = NormalDist().inv_cdf


@dataclass(frozen=True)
class Comparison:
    """The result of a paired test. Differences are candidate less baseline, and None with no shared mission."""

    missions: int
    pairs: int
    """Games on each side."""
    baseline_solved: int
    candidate_solved: int
    missions_better: int
    missions_worse: int
    baseline_only: list[str]
    candidate_only: list[str]
    surplus_games: int
    """Attempts at shared missions that the other side did not make."""
    confidence: float
    detect: float
    difference: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float = 1.0
    p_adjusted: float = 1.0
    missions_needed: int | None = None
    games_needed: int | None = None
    """On each side, to find a difference of `detect` with the chance `POWER`, at as many attempts as now."""

    @property
    def verdict(self) -> str:
        if self.difference is None or self.p_adjusted > ALPHA:
            return "undecided"
        return "better" if self.difference > 0 else "worse"


def compare(
    baseline: pl.DataFrame, candidate: pl.DataFrame, *, detect: float = 0.1, alpha: float = ALPHA
) -> Comparison:
    """Compare two setups' rows of the games table. Failed games are left out.

    On each mission both sides keep as many of their first attempts as the other has. Only then is a lead
    as likely to fall to either side when they are equally good, which is what makes the test exact.
    """
    if not 0 < detect <= 1:
        raise InputError(f"the difference to detect must be a fraction above 0, such as 0.1. Found {detect}.")
    before, after = _wins_by_mission(baseline), _wins_by_mission(candidate)
    attempts = {key: min(len(before[key]), len(after[key])) for key in sorted(before.keys() & after.keys())}
    old, new = ([sum(side[key][:count]) for key, count in attempts.items()] for side in (before, after))
    leads = [one - other for one, other in zip(new, old, strict=True)]
    sizes = list(attempts.values())
    counts = Comparison(
        missions=len(sizes),
        pairs=sum(sizes),
        baseline_solved=sum(old),
        candidate_solved=sum(new),
        missions_better=sum(lead > 0 for lead in leads),
        missions_worse=sum(lead < 0 for lead in leads),
        baseline_only=sorted(before.keys() - after.keys()),
        candidate_only=sorted(after.keys() - before.keys()),
        surplus_games=sum(abs(len(before[key]) - len(after[key])) for key in attempts),
        confidence=1 - alpha,
        detect=detect,
    )
    if not sizes:
        return counts
    low, high = difference_interval(leads, sizes, alpha)
    p_value = sign_flip_test(leads)
    needed = missions_needed(leads, sizes, detect, alpha)
    return replace(
        counts,
        difference=sum(leads) / sum(sizes),
        ci_low=low,
        ci_high=high,
        p_value=p_value,
        p_adjusted=p_value,
        missions_needed=needed,
        games_needed=math.ceil(needed * sum(sizes) / len(sizes)),
    )


def compare_many(
    pairs: Sequence[tuple[pl.DataFrame, pl.DataFrame]], *, detect: float = 0.1, corrected: bool = True, family: int = 0
) -> list[Comparison]:
    """Compare several pairs. If corrected, the 5% risk is for all: Holm's p-values, and Bonferroni's intervals.

    `family` is the number of comparisons that were planned, if not all of them can be made yet.
    """
    family = max(family, len(pairs))
    results = [compare(*pair, detect=detect, alpha=ALPHA / family if corrected else ALPHA) for pair in pairs]
    if corrected:
        adjusted = 0.0
        for rank, index in enumerate(sorted(range(len(results)), key=lambda each: results[each].p_value)):
            adjusted = min(1.0, max(adjusted, (family - rank) * results[index].p_value))
            results[index] = replace(results[index], p_adjusted=adjusted)
    return results


def sign_flip_test(leads: Sequence[int]) -> float:
    """Return the exact chance of so large a total, either way, if a coin gave each mission's lead to one side.

    With one attempt at each mission, this is McNemar's exact test.
    """
    from scipy.stats import binom

    chances = np.ones(1)  # of each sum of the leads that fall to the candidate
    for size, count in Counter(abs(lead) for lead in leads if lead).items():
        spaced = np.zeros(size * count + 1)
        spaced[::size] = binom.pmf(np.arange(count + 1), count, 0.5)
        chances = np.convolve(chances, spaced)
    smaller = min(sum(lead for lead in leads if lead > 0), -sum(lead for lead in leads if lead < 0))
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def difference_interval(leads: Sequence[int], sizes: Sequence[int], alpha: float = ALPHA) -> tuple[float, float]:
    """Return Bonett and Price's interval for the difference, with missions in the place of pairs."""
    lead, size = _padded(leads, sizes)
    centre = lead.sum() / size.sum()
    reach = _quantile(1 - alpha / 2) * math.sqrt(((lead - centre * size) ** 2).sum()) / size.sum()
    return max(-1.0, float(centre - reach)), min(1.0, float(centre + reach))


def missions_needed(leads: Sequence[int], sizes: Sequence[int], detect: float, alpha: float = ALPHA) -> int:
    """Estimate how many missions it takes to detect a difference, if the sides go on disagreeing as often.

    This is Connor's formula, with a correction for the test's discreteness.
    """
    lead, size = _padded(leads, sizes)
    attempts = float(size.mean())
    disagreement = max(float((lead**2).mean()) / attempts**2, detect / attempts, detect**2)
    reach = _quantile(1 - alpha / 2) * math.sqrt(disagreement) + _quantile(POWER) * math.sqrt(disagreement - detect**2)
    fewest_to_reach_alpha = math.log2(2 / alpha)
    return math.ceil(max((reach / detect) ** 2 + 2 / (detect * attempts), fewest_to_reach_alpha))


def _padded(leads: Sequence[int], sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Add one mission that each side wins outright, so that a few which agree do not pass for certainty."""
    typical = sum(size**2 for size in sizes) / sum(sizes)
    return np.array([*leads, typical, -typical]), np.array([*sizes, typical, typical])


def _wins_by_mission(games: pl.DataFrame) -> dict[str, list[bool]]:
    finished = games.filter(IS_FINISHED).sort("attempt", "started_at", maintain_order=True)
    return dict(finished.group_by("mission_key").agg(pl.col("outcome") == "solved").iter_rows())
