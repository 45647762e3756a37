"""A measure's mean and its interval. The mission is the unit, as it is for a rate."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gptnt_ray.analysis.intervals import interval
from gptnt_ray.analysis.labels import Row
from gptnt_ray.analysis.measures import Measure

_Array = NDArray[np.float64]
_KEYS = ("mean", "mean_so_far", "mean_low", "mean_high", "mean_ci_low", "mean_ci_high")


def mean_figures(counts: Mapping[str, Sequence[float]], measure: Measure) -> Row:
    """Return a mean, its range and its interval, from each mission's `tallies`. The mean needs every game's value.

    An uncertain game could move the mean of an unbounded measure anywhere, so there is then no range or interval.
    """
    begun, known, total, least, most = (sum(counts[key]) for key in ("begun", "games", "solved", "least", "most"))
    figures: Row = dict.fromkeys(_KEYS)
    if known:
        figures["mean" if known == begun else "mean_so_far"] = total / known
    is_certain = list(counts["least"]) == list(counts["most"])
    if not begun or not (is_certain or measure.is_bounded):
        return figures
    bounds = mean_interval(counts["solved"], counts["begun"]) if is_certain and not measure.is_rate else None
    if bounds is None and measure.is_bounded:  # no values from 0 to 1 vary more than wins and losses do
        bounds = interval(counts["least"], counts["begun"], counts["most"])
    if bounds:
        figures |= {"mean_ci_low": max(bounds[0], measure.lowest), "mean_ci_high": min(bounds[1], measure.highest)}
    return figures | {"mean_low": least / begun, "mean_high": most / begun}


def mean_interval(totals: Sequence[float], games: Sequence[float], alpha: float = 0.05) -> tuple[float, float] | None:
    """Return the interval of a mean, from each mission's total. There is none if all missions have the same mean."""
    total, size = np.array(totals, dtype=float), np.array(games, dtype=float)
    if np.ptp(total / size) <= 1e-12 * np.abs(total / size).max():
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
