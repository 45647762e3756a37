"""Compare two sets of games on the missions that they share. The mission is the unit, not the attempt.

Games that are unfinished, failed or restarted stay in their pairs, and every figure holds however they end.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from gptnt_ray.analysis.intervals import endings
from gptnt_ray.analysis.labels import Row
from gptnt_ray.analysis.means import mean_interval, mean_with_range
from gptnt_ray.analysis.study import APPLIES, IS_FINISHED, IS_WON, tallies
from gptnt_ray.config.errors import InputError
from gptnt_ray.results.measures import Measure

ALPHA, POWER = 0.05, 0.8
_quantile = NormalDist().inv_cdf
_WINNING = Measure("solved", is_rate=True, lowest=0, highest=1)
_LEAD_STEPS = 1000


@dataclass(frozen=True)
class Comparison:
    """The result of a paired test. Differences are candidate less baseline, and None with no shared mission.

    Under a measure, `solved` is the total of its values, `rate` is their mean, and `better` means higher.
    """

    missions: int
    pairs: int
    """Games on each side, finished or not."""
    uncertain_games: int
    """Those of both sides that are unfinished, failed, restarted or without a value."""
    baseline_solved: float
    candidate_solved: float
    missions_better: int
    missions_worse: int
    baseline_only: list[str]
    candidate_only: list[str]
    surplus_games: int
    """Attempts at shared missions that the other side did not make."""
    confidence: float
    detect: float
    baseline_rate: float | None = None
    baseline_rate_low: float | None = None
    baseline_rate_high: float | None = None
    candidate_rate: float | None = None
    candidate_rate_low: float | None = None
    candidate_rate_high: float | None = None
    difference: float | None = None
    """Also None while a paired game is unfinished or failed."""
    difference_low: float | None = None
    difference_high: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float = 1.0
    p_adjusted: float = 1.0
    """Like `p_value`, the highest that any ending of the uncertain games gives."""
    p_lowest: float = 1.0
    """The lowest that `p_adjusted` could be."""
    missions_needed: int | None = None
    games_needed: int | None = None
    """On each side, to find a difference of `detect` with the chance `POWER`, at as many attempts as now."""
    baseline_measured: int = 0
    candidate_measured: int = 0
    baseline_rate_so_far: float | None = None
    candidate_rate_so_far: float | None = None
    """Over the paired games that have a value, while some have none."""

    @property
    def verdict(self) -> str:
        if self.difference_low is None or self.p_adjusted > ALPHA:
            return "undecided"
        return "better" if self.difference_low > 0 else "worse"

    @property
    def depends_on_uncertain_games(self) -> bool:
        """Whether it is undecided, though some ending of the uncertain games would decide it."""
        return self.p_lowest <= ALPHA < self.p_adjusted


def compare(
    baseline: pl.DataFrame,
    candidate: pl.DataFrame,
    *,
    detect: float = 0.1,
    alpha: float = ALPHA,
    measure: Measure | None = None,
) -> Comparison:
    """Compare two setups' rows of the games table, on the missions that both have begun.

    On each mission both sides keep as many of their first attempts as the other has. Only then is a lead
    as likely to fall to either side when they are equally good, which is what makes the test exact.
    """
    if not 0 < detect <= 1:
        raise InputError(f"the difference to detect must be a fraction above 0, such as 0.1. Found {detect}.")
    baseline, candidate = (
        games.filter(APPLIES) if measure else games.with_columns(value=pl.when(IS_FINISHED).then(IS_WON))
        for games in (baseline, candidate)
    )
    measure = measure or _WINNING
    before, after = set(baseline["mission_key"]), set(candidate["mission_key"])
    old, new = _paired_tallies(baseline, candidate, measure), _paired_tallies(candidate, baseline, measure)
    least, most = _leads(new["least"], old["most"]), _leads(new["most"], old["least"])
    sizes = old["begun"]
    pairs, uncertain = sum(sizes), sum(old["uncertain"]) + sum(new["uncertain"])
    shared = pl.concat([baseline["mission_key"], candidate["mission_key"]]).is_in(list(before & after))
    is_finished = 0 < pairs == sum(old["games"]) == sum(new["games"])
    counts = Comparison(
        missions=len(sizes),
        pairs=pairs,
        uncertain_games=uncertain,
        baseline_solved=sum(old["solved"]),
        candidate_solved=sum(new["solved"]),
        missions_better=sum(lead > 0 for lead in least),
        missions_worse=sum(lead < 0 for lead in most),
        baseline_only=sorted(before - after),
        candidate_only=sorted(after - before),
        surplus_games=sum(shared) - 2 * pairs,
        confidence=1 - alpha,
        detect=detect,
        **_side("baseline", old, measure),
        **_side("candidate", new, measure),
        difference=(sum(new["solved"]) - sum(old["solved"])) / pairs if is_finished else None,
    )
    if not sizes:
        return counts
    if uncertain and not measure.is_bounded:
        return replace(counts, p_lowest=0.0)
    bounds = None if uncertain or measure.is_rate else mean_interval(least, sizes, alpha)
    reach = measure.reach
    if bounds is None and measure.is_bounded:
        low, high = difference_interval([each / reach for each in least], sizes, alpha, [each / reach for each in most])
        bounds = low * reach, high * reach
    p_lowest, p_value = _p_range(least, most)
    result = replace(
        counts,
        difference_low=sum(least) / pairs,
        difference_high=sum(most) / pairs,
        ci_low=bounds and max(bounds[0], -reach),
        ci_high=bounds and min(bounds[1], reach),
        p_value=p_value,
        p_adjusted=p_value,
        p_lowest=p_lowest,
    )
    if not measure.is_rate:
        return result
    needed = missions_needed([max(ends, key=abs) for ends in zip(least, most, strict=True)], sizes, detect, alpha)
    return replace(result, missions_needed=needed, games_needed=math.ceil(needed * pairs / len(sizes)))


def compare_many(
    pairs: Sequence[tuple[pl.DataFrame, pl.DataFrame]],
    *,
    detect: float = 0.1,
    corrected: bool = True,
    family: int = 0,
    measure: Measure | None = None,
) -> list[Comparison]:
    """Compare several pairs. If corrected, the 5% risk is for all: Holm's p-values, and Bonferroni's intervals.

    `family` is the number of comparisons that were planned, if not all of them can be made yet.
    """
    family = max(family, len(pairs))
    results = [
        compare(*pair, detect=detect, alpha=ALPHA / family if corrected else ALPHA, measure=measure) for pair in pairs
    ]
    if not corrected:
        return results
    highest, lowest = (_holm([getattr(each, key) for each in results], family) for key in ("p_value", "p_lowest"))
    return [replace(each, p_adjusted=highest[n], p_lowest=lowest[n]) for n, each in enumerate(results)]


def _holm(p_values: Sequence[float], family: int) -> dict[int, float]:
    """Return Holm's correction of each p-value, by its index."""
    adjusted, running = {}, 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = running = min(1.0, max(running, (family - rank) * p_values[index]))
    return adjusted


def _p_range(least: Sequence[float], most: Sequence[float]) -> tuple[float, float]:
    """Return the lowest and highest p-value that leads in these ranges give.

    A greater lead on any mission never weakens the evidence for that side, so only the extremes matter. If they
    favour different sides, some ending between them is a tie.
    """
    low, high = _in_steps(least, most)
    extremes = [sign_flip_test(leads) for leads in {low, high}]
    return min(extremes), 1.0 if sum(least) <= 0 <= sum(most) else max(extremes)


def _in_steps(*lists: Sequence[float]) -> list[tuple[int, ...]]:
    """Turn leads into small whole numbers. Both sides' are rounded alike, never to 0, so the test stays exact."""
    leads = np.array(lists, dtype=float)
    if (leads % 1).any() or np.abs(leads).max() > _LEAD_STEPS:
        steps = np.abs(leads) * _LEAD_STEPS / np.abs(leads).max()
        leads = np.sign(leads) * np.maximum(np.round(steps), 1)
    return [tuple(map(int, each)) for each in leads]


def sign_flip_test(leads: Sequence[int]) -> float:
    """Return the exact chance of so large a total, either way, if a coin gave each mission's lead to one side.

    With one attempt at each mission, this is McNemar's exact test.
    """
    from scipy.stats import binom

    chances = np.ones(1)  # of each sum of the leads that fall to the candidate
    for size, count in Counter(abs(lead) for lead in leads if lead).items():
        before, chances = chances, np.zeros(len(chances) + size * count)
        for won, chance in enumerate(binom.pmf(np.arange(count + 1), count, 0.5)):
            chances[size * won : size * won + len(before)] += chance * before
    smaller = min(sum(lead for lead in leads if lead > 0), -sum(lead for lead in leads if lead < 0))
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def difference_interval(
    leads: Sequence[float], sizes: Sequence[int], alpha: float = ALPHA, most: Sequence[float] = ()
) -> tuple[float, float]:
    """Return Bonett and Price's interval for the difference, with missions in the place of pairs.

    If each mission's lead may be anything from `leads` to `most`, it spans the intervals of all those endings.
    """
    (low, size), (high, _) = _padded(leads, sizes), _padded(most or leads, sizes)
    centres, variances = np.array(list(endings(low.tolist(), high.tolist(), size.tolist()))).T
    reaches = _quantile(1 - alpha / 2) * np.sqrt(variances)
    return max(-1.0, float(min(centres - reaches))), min(1.0, float(max(centres + reaches)))


def missions_needed(leads: Sequence[float], sizes: Sequence[int], detect: float, alpha: float = ALPHA) -> int:
    """Estimate how many missions it takes to detect a difference, if the sides go on disagreeing as often.

    This is Connor's formula, with a correction for the test's discreteness.
    """
    lead, size = _padded(leads, sizes)
    attempts = float(size.mean())
    disagreement = max(float((lead**2).mean()) / attempts**2, detect / attempts, detect**2)
    reach = _quantile(1 - alpha / 2) * math.sqrt(disagreement) + _quantile(POWER) * math.sqrt(disagreement - detect**2)
    fewest_to_reach_alpha = math.log2(2 / alpha)
    return math.ceil(max((reach / detect) ** 2 + 2 / (detect * attempts), fewest_to_reach_alpha))


def _padded(leads: Sequence[float], sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Add one mission that each side wins outright, so that a few which agree do not pass for certainty."""
    typical = sum(size**2 for size in sizes) / sum(sizes)
    return np.array([*leads, typical, -typical]), np.array([*sizes, typical, typical])


def _paired_tallies(own: pl.DataFrame, other: pl.DataFrame, measure: Measure) -> dict[str, list[Any]]:
    """Count the `tallies` of each shared mission, over as many first attempts as the other side has begun."""
    games = own.join(other.group_by("mission_key").len("allowed"), on="mission_key", maintain_order="left")
    games = games.sort("attempt", "started_at", maintain_order=True)
    kept = games.filter(pl.int_range(pl.len()).over("mission_key") < pl.col("allowed"))
    return kept.group_by("mission_key").agg(**tallies(measure)).sort("mission_key").to_dict(as_series=False)


def _leads(new: Sequence[float], old: Sequence[float]) -> list[float]:
    """Subtract each mission's totals. Those that differ only by the rounding of their sums are a tie."""
    return [0 if math.isclose(one, other, rel_tol=1e-12) else one - other for one, other in zip(new, old, strict=True)]


def _side(side: str, counts: dict[str, list[Any]], measure: Measure) -> Row:
    figures = {key.replace("mean", f"{side}_rate"): value for key, value in mean_with_range(counts, measure).items()}
    return {**figures, f"{side}_measured": sum(counts["games"])}
