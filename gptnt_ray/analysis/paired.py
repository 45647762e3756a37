"""Compare two sets of games on the missions that they share. The mission is the unit, not the attempt.

Games that are unfinished, failed or restarted stay in their pairs, and every figure holds however they end.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import polars as pl

from gptnt_ray.analysis.intervals import endings
from gptnt_ray.analysis.labels import Row
from gptnt_ray.analysis.study import IS_WON, WINS
from gptnt_ray.config.errors import InputError

ALPHA, POWER = 0.05, 0.8
_quantile = NormalDist().inv_cdf


@dataclass(frozen=True)
class Comparison:
    """The result of a paired test. Differences are candidate less baseline, and None with no shared mission."""

    missions: int
    pairs: int
    """Games on each side, finished or not."""
    uncertain_games: int
    """Those of both sides that are unfinished, failed or restarted."""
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
    baseline: pl.DataFrame, candidate: pl.DataFrame, *, detect: float = 0.1, alpha: float = ALPHA
) -> Comparison:
    """Compare two setups' rows of the games table, on the missions that both have begun.

    On each mission both sides keep as many of their first attempts as the other has. Only then is a lead
    as likely to fall to either side when they are equally good, which is what makes the test exact.
    """
    if not 0 < detect <= 1:
        raise InputError(f"the difference to detect must be a fraction above 0, such as 0.1. Found {detect}.")
    before, after = set(baseline["mission_key"]), set(candidate["mission_key"])
    old, new = _paired_wins(baseline, candidate), _paired_wins(candidate, baseline)
    least, most = (new["least"] - old["most"]).to_list(), (new["most"] - old["least"]).to_list()
    sizes = old["begun"].to_list()
    pairs = sum(sizes)
    shared = pl.concat([baseline["mission_key"], candidate["mission_key"]]).is_in(list(before & after))
    counts = Comparison(
        missions=len(sizes),
        pairs=pairs,
        uncertain_games=sum(most) - sum(least),
        baseline_solved=sum(old["solved"]),
        candidate_solved=sum(new["solved"]),
        missions_better=sum(lead > 0 for lead in least),
        missions_worse=sum(lead < 0 for lead in most),
        baseline_only=sorted(before - after),
        candidate_only=sorted(after - before),
        surplus_games=sum(shared) - 2 * pairs,
        confidence=1 - alpha,
        detect=detect,
    )
    if not sizes:
        return counts
    is_finished = sum(old["games"]) == sum(new["games"]) == pairs
    low, high = difference_interval(least, sizes, alpha, most)
    p_lowest, p_value = _p_range(least, most)
    needed = missions_needed([max(ends, key=abs) for ends in zip(least, most, strict=True)], sizes, detect, alpha)
    return replace(
        counts,
        **_rates("baseline_rate", old),
        **_rates("candidate_rate", new),
        difference=(counts.candidate_solved - counts.baseline_solved) / pairs if is_finished else None,
        difference_low=sum(least) / pairs,
        difference_high=sum(most) / pairs,
        ci_low=low,
        ci_high=high,
        p_value=p_value,
        p_adjusted=p_value,
        p_lowest=p_lowest,
        missions_needed=needed,
        games_needed=math.ceil(needed * pairs / len(sizes)),
    )


def compare_many(
    pairs: Sequence[tuple[pl.DataFrame, pl.DataFrame]], *, detect: float = 0.1, corrected: bool = True, family: int = 0
) -> list[Comparison]:
    """Compare several pairs. If corrected, the 5% risk is for all: Holm's p-values, and Bonferroni's intervals.

    `family` is the number of comparisons that were planned, if not all of them can be made yet.
    """
    family = max(family, len(pairs))
    results = [compare(*pair, detect=detect, alpha=ALPHA / family if corrected else ALPHA) for pair in pairs]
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


def _p_range(least: Sequence[int], most: Sequence[int]) -> tuple[float, float]:
    """Return the lowest and highest p-value that leads in these ranges give.

    A greater lead on any mission never weakens the evidence for that side, so only the extremes matter. If they
    favour different sides, some ending between them is a tie.
    """
    extremes = sign_flip_test(least), sign_flip_test(most)
    return min(extremes), 1.0 if sum(least) <= 0 <= sum(most) else max(extremes)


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


def difference_interval(
    leads: Sequence[int], sizes: Sequence[int], alpha: float = ALPHA, most: Sequence[int] = ()
) -> tuple[float, float]:
    """Return Bonett and Price's interval for the difference, with missions in the place of pairs.

    If each mission's lead may be anything from `leads` to `most`, it spans the intervals of all those endings.
    """
    (low, size), (high, _) = _padded(leads, sizes), _padded(most or leads, sizes)
    centres, variances = np.array(list(endings(low.tolist(), high.tolist(), size.tolist()))).T
    reaches = _quantile(1 - alpha / 2) * np.sqrt(variances)
    return max(-1.0, float(min(centres - reaches))), min(1.0, float(max(centres + reaches)))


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


def _paired_wins(own: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Count `WINS` for each shared mission, over as many first attempts as the other side has begun."""
    games = own.join(other.group_by("mission_key").len("allowed"), on="mission_key", maintain_order="left")
    games = games.sort("attempt", "started_at", maintain_order=True).with_columns(is_won=IS_WON)
    kept = games.filter(pl.int_range(pl.len()).over("mission_key") < pl.col("allowed"))
    return kept.group_by("mission_key").agg(**WINS).sort("mission_key").cast(dict.fromkeys(WINS, pl.Int64))


def _rates(name: str, wins: pl.DataFrame) -> Row:
    begun, games, solved, least, most = wins.select("begun", "games", "solved", "least", "most").sum().row(0)
    return {
        name: solved / begun if games == begun else None,
        f"{name}_low": least / begun,
        f"{name}_high": most / begun,
    }
