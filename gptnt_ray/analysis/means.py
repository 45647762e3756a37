"""A measure's mean and its interval. The mission is the unit, as it is for a rate."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gptnt_ray.analysis.intervals import interval
from gptnt_ray.analysis.labels import FEWEST_MISSIONS, Row
from gptnt_ray.results.measures import Measure

_Array = NDArray[np.float64]
_Counts = Mapping[str, Sequence[float]]


def mean_figures(counts: _Counts, measure: Measure) -> Row:
    """Return a mean, its range and its interval, from each mission's `tallies`."""
    figures, bounds = mean_with_range(counts, measure), None
    if figures["mean_low"] is not None:
        if not (measure.is_rate or any(counts["uncertain"])):
            bounds = mean_interval(counts["solved"], counts["begun"])
        if bounds is None and measure.is_bounded:
            bounds = _as_if_wins(counts, measure)
    low, high = (max(bounds[0], measure.lowest), min(bounds[1], measure.highest)) if bounds else (None, None)
    return {**figures, "mean_ci_low": low, "mean_ci_high": high}


def _as_if_wins(counts: _Counts, measure: Measure) -> tuple[float, float]:
    """Return a rate's interval, stretched over the measure's range. No values vary more than those at its two ends."""
    games = np.array(counts["begun"])
    least, most = (
        np.clip((np.array(counts[key]) - measure.lowest * games) / measure.reach, 0, games).tolist()
        for key in ("least", "most")
    )
    low, high = interval(least, counts["begun"], most)
    return measure.lowest + low * measure.reach, measure.lowest + high * measure.reach


def mean_with_range(counts: _Counts, measure: Measure) -> Row:
    """Return the mean if every game has a value, or else the mean so far; and the range that uncertain games allow.

    They could move the mean of an unbounded measure anywhere, so that then has no range.
    """
    begun, known, total = (sum(counts[key]) for key in ("begun", "games", "solved"))
    has_range = begun and (measure.is_bounded or not any(counts["uncertain"]))
    return {
        "mean": total / known if 0 < known == begun else None,
        "mean_so_far": total / known if 0 < known < begun else None,
        "mean_low": sum(counts["least"]) / begun if has_range else None,
        "mean_high": sum(counts["most"]) / begun if has_range else None,
    }


def mean_interval(totals: Sequence[float], games: Sequence[float], alpha: float = 0.05) -> tuple[float, float] | None:
    """Return the interval of a mean, from each mission's total. There is none for few missions, or all alike."""
    total, size = np.array(totals, dtype=float), np.array(games, dtype=float)
    if len(size) < FEWEST_MISSIONS or np.ptp(total / size) <= 1e-12 * np.abs(total / size).max():
        return None
    return -_upper_limit(-total, size, alpha), _upper_limit(total, size, alpha)


def _upper_limit(total: _Array, size: _Array, alpha: float) -> float:
    """Return Student's limit or Hall's, which allows for skew, whichever is higher.

    A small sample often lacks the long tail's share of high values, so the highest mission is counted once more.
    """
    from scipy.special import stdtrit

    missions = size.sum() ** 2 / (size**2).sum()  # Kish's count: less than theirs, if they are uneven
    t = stdtrit(max(missions - 1, 1), 1 - alpha / 2)
    total, size = np.append(total, (total / size).max() * size.mean()), np.append(size, size.mean())
    mean = total.sum() / size.sum()
    pulls = (total - mean * size) / size.sum()
    error = np.sqrt((pulls**2).sum() * len(size) / (len(size) - 1))
    skew = (pulls**3).sum() / error**3
    root = np.cbrt(1 - skew * (t + skew / 6))
    hall = 3 * (t + skew / 6) / (root**2 + root + 1)
    return float(mean + error * max(t, hall))
