"""A mean's interval and the test of two means, by seeded simulation.

`python -m tests.analysis.test_mean_statistics` prints the larger study that docs/design/intervals.md reports.
"""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats

from gptnt_ray.analysis.means import mean_interval
from gptnt_ray.analysis.paired import compare
from gptnt_ray.results.measures import Measure
from tests.support.studies import games_of

SHAPES = {
    "normal": stats.norm(10, 1),
    "cost": stats.lognorm(1),
    "heavy cost": stats.lognorm(1.5),
    "rare counts": stats.poisson(0.3),
    "two clusters": stats.rv_discrete(values=([8, 10, 12, 100], [0.25, 0.3, 0.25, 0.2])),
    "grade": stats.beta(4, 0.7),
}
ATTEMPTS = ([1], [5], [1, 2, 10])


def drawn(random, shape, games, difficulty):
    """Each mission's total. Half of a game's variance, before it is given its shape, is its mission's."""
    noise = random.normal(size=(*games.shape, games.max()))
    values = SHAPES[shape].ppf(stats.norm.cdf((difficulty[..., None] + noise) / np.sqrt(2)))
    return (values * (np.arange(games.max()) < games[..., None])).sum(axis=-1)


def coverage(shape, missions, attempts, studies, *, is_difference=False):
    """How often an interval holds the truth. A study that is given none claims nothing, and is not counted."""
    random = np.random.default_rng([missions, len(attempts)])
    games, difficulty = random.choice(attempts, (studies, missions)), random.normal(size=(studies, missions))
    totals, truth = drawn(random, shape, games, difficulty), SHAPES[shape].mean()
    if is_difference:  # the candidate's values are twice as high
        totals = 2 * drawn(random, shape, games, difficulty) - totals
    intervals = filter(None, map(mean_interval, totals, games))
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize(("shape", "attempts"), [("normal", [5]), ("cost", [1]), ("rare counts", [1, 2, 10])])
def test_a_means_interval_covers_at_about_95_percent(shape, attempts):
    assert 0.93 <= coverage(shape, 30, attempts, 500) <= 0.99


def compared(old, new):
    sides = (
        games_of("W " * len(values)).with_columns(value=pl.Series(values, dtype=float), no_value=pl.lit(None, str))
        for values in (old, new)
    )
    return compare(*sides, measure=Measure("cost"))


def test_fractions_get_the_exact_permutation_test():
    old, new = np.random.default_rng(0).lognormal([[0], [0.8]], size=(2, 12))
    expected = stats.permutation_test([new - old], np.sum, permutation_type="samples").pvalue
    assert compared(old, new).p_value == pytest.approx(expected, abs=0.002)


def test_one_huge_lead_does_not_round_the_others_away():
    assert compared([0] * 10, [1e9] + [0.001] * 9).p_value == pytest.approx(2 / 2**10)


def test_sums_that_differ_only_by_rounding_tie():
    result = compared([0.3] * 10, [0.1 + 0.2] * 10)
    assert (result.p_value, result.missions_better) == (1, 0)


if __name__ == "__main__":
    for is_difference, shape in product((False, True), SHAPES):
        cases = [
            [coverage(shape, n, each, 1000, is_difference=is_difference) for each in ATTEMPTS] for n in (10, 30, 110)
        ]
        print(
            "difference" if is_difference else "mean", shape, *(f"{min(c):.1%}-{max(c):.1%}" for c in cases), sep="\t"
        )
