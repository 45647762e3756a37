"""The mathematics, against known values, SciPy's own tests and seeded simulations."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit

from gptnt_ray.analysis.cross_play import Matrix, ratings
from gptnt_ray.analysis.intervals import interval
from gptnt_ray.analysis.paired import compare, compare_many, difference_interval, missions_needed, sign_flip_test
from tests.support.studies import games_of


def mission_rates(random, rate, likeness, shape):
    """`likeness` is the correlation between two attempts at one mission."""
    weight = 1 / likeness - 1
    return random.beta(rate * weight, (1 - rate) * weight, shape)


@pytest.mark.parametrize(("won", "games"), [(0, 10), (23, 110), (0, 1), (1, 1), (1, 2), (109, 110)])
def test_independent_games_get_wilsons_interval(won, games):
    expected = stats.binomtest(won, games).proportion_ci(method="wilson")
    assert interval([1] * won + [0] * (games - won), [1] * games) == pytest.approx(tuple(expected))


def test_none_of_ten_reaches_27_8_percent():
    assert interval([0] * 10, [1] * 10) == pytest.approx((0, 0.2775), abs=1e-4)


def test_repeating_a_mission_adds_no_certainty_if_it_always_goes_the_same_way():
    assert interval([5, 5, 0, 0, 0], [5] * 5) == pytest.approx(interval([1, 1, 0, 0, 0], [1] * 5))
    assert interval([5] * 4, [5] * 4) == pytest.approx(interval([1] * 4, [1] * 4))
    assert interval([50], [100]) == pytest.approx(interval([0.5], [1]))


@pytest.mark.slow
def test_the_clustered_interval_covers_at_about_95_percent():
    random, coverage = np.random.default_rng(0), {}
    attempts = {"two": [2], "ten": [10], "uneven": [1, 2, 10]}
    for case in product((2, 5, 10, 30, 110), attempts, (0.02, 0.2, 0.5, 0.95), (0.01, 0.3, 0.8)):
        missions, kind, rate, likeness = case
        games = random.choice(attempts[kind], (400, missions))
        wins = random.binomial(games, mission_rates(random, rate, likeness, games.shape))
        bounds = np.array([interval(*sample) for sample in zip(wins.tolist(), games.tolist(), strict=True)])
        assert (bounds[:, 0] < bounds[:, 1]).all()
        coverage[case] = np.mean((bounds[:, 0] <= rate) & (rate <= bounds[:, 1]))
    by_size = {size: np.mean([v for case, v in coverage.items() if case[0] == size]) for size in (2, 5, 10, 30, 110)}
    assert all(0.95 <= mean <= 0.985 for mean in by_size.values())
    assert by_size[110] <= 0.97
    assert min(coverage.values()) >= 0.88  # Wilson's own interval dips to 0.90 on two games at a rate of 0.95
    assert min(value for case, value in coverage.items() if case[0] >= 30) >= 0.91


@pytest.mark.parametrize(("better", "worse"), [(8, 0), (0, 8), (3, 3), (18, 7), (1, 0), (700, 620)])
def test_single_attempts_get_mcnemars_exact_test(better, worse):
    assert sign_flip_test([1] * better + [-1] * worse + [0] * 5) == pytest.approx(
        stats.binomtest(better, better + worse).pvalue
    )


def test_repeated_attempts_get_the_exact_permutation_test_of_missions():
    leads = [5, -1, 3, 3, 0, 2, -2, 4, 1]
    assert sign_flip_test(leads) == pytest.approx(
        stats.permutation_test([leads], np.sum, permutation_type="samples").pvalue
    )


def test_many_attempts_at_few_missions_prove_no_more_than_one_each():
    once, often = (compare(games_of(f"{'T' * n} " * 3), games_of(f"{'W' * n} " * 3)) for n in (1, 20))
    assert (often.p_value, often.pairs, often.verdict) == (pytest.approx(0.25), 60, "undecided")
    assert (often.ci_low, often.ci_high) == pytest.approx((once.ci_low, once.ci_high))


def test_more_attempts_are_no_advantage():
    """Both win one game in ten. One attempt would trail ten on nearly every mission, if all were counted."""
    result = compare(games_of("T " * 9 + "W"), games_of("TTTTTTTTTW " * 9 + "WTTTTTTTTT"))
    assert (result.difference, result.p_value, result.pairs, result.surplus_games) == (0, 1, 10, 90)
    assert result.ci_low < 0 < result.ci_high


@pytest.mark.slow
@pytest.mark.parametrize(("missions", "attempts"), [(3, 10), (10, 1), (10, 10), (110, 1), (110, 5)])
@pytest.mark.parametrize(("old", "new"), [(0.3, 0.3), (0.03, 0.03), (0.1, 0.5), (0.05, 0.95)])
def test_a_difference_is_covered_and_seldom_found_where_there_is_none(missions, attempts, old, new):
    """Each side has its own easy missions, which is the case that misleads a test of single games."""
    random = np.random.default_rng(0)
    before, after = (
        random.binomial(attempts, mission_rates(random, rate, 0.4, (400, missions))) for rate in (old, new)
    )
    samples = (after - before).tolist()
    bounds = np.array([difference_interval(leads, [attempts] * missions) for leads in samples])
    assert np.mean((bounds[:, 0] <= new - old) & (new - old <= bounds[:, 1])) >= 0.92
    if old == new:
        assert np.mean([sign_flip_test(leads) <= 0.05 for leads in samples[:200]]) <= 0.07


@pytest.mark.parametrize(("attempts", "detect"), [(1, 0.1), (1, 0.3), (4, 0.15)])
def test_the_games_said_to_be_needed_give_about_80_percent_power(attempts, detect):
    random = np.random.default_rng(0)

    def leads(shape):
        rates = mission_rates(random, 0.3, 0.3, shape) * (1 - detect)
        return (random.binomial(attempts, rates + detect) - random.binomial(attempts, rates)).tolist()

    needed = missions_needed(leads(20_000), [attempts] * 20_000, detect)
    assert 0.76 <= np.mean([sign_flip_test(sample) <= 0.05 for sample in leads((500, needed))]) <= 0.88


def test_many_comparisons_are_corrected_by_holms_method():
    pairs = [(games_of("T " * 12), games_of("W " * wins + "T " * (12 - wins))) for wins in (6, 8, 2)]
    plain, corrected = compare_many(pairs, corrected=False), compare_many(pairs)
    assert [each.p_adjusted for each in plain] == pytest.approx([1 / 32, 1 / 128, 1 / 2])
    assert [each.p_adjusted for each in corrected] == pytest.approx([2 / 32, 3 / 128, 1 / 2])
    assert [each.verdict for each in corrected] == ["undecided", "better", "undecided"]
    assert corrected[0].ci_low < plain[0].ci_low


def test_sides_with_no_shared_mission_have_no_difference():
    result = compare(games_of("W W"), games_of("W").clear())
    assert (result.difference, result.verdict, result.baseline_only) == (None, "undecided", ["0", "1"])


@pytest.mark.slow
def test_ratings_cover_the_truth_when_pairings_are_missing():
    random, covered = np.random.default_rng(0), []
    truth = expit(np.add.outer([-1.5, -0.5, 0.5], [-0.8, 0, 0.8]))
    expected = {"defuser": truth.mean(axis=1), "expert": truth.mean(axis=0)}
    pairings = [(0, 0), (0, 1), (1, 1), (1, 2), (2, 2)]
    terms = dict.fromkeys(("suite", "suite_revision", "suite_digest", "backend", "clock", "condition", "privileged"))
    counts = {"games": 60, "unfinished": 0, "errors": 0, "restarted": 0, "owed": 0}
    matrix = Matrix("", {(str(d), str(e)): {"setup_id": f"{d}{e}", **counts, **terms} for d, e in pairings})
    for _ in range(200):
        luck = np.where(random.random((5, 60)) < 0.6, random.random(60), random.random((5, 60)))  # often shared
        rows = [
            (f"{d}{e}", str(mission), "finished", "solved" if draw < truth[d, e] else "timeout")
            for (d, e), draws in zip(pairings, luck, strict=True)
            for mission, draw in enumerate(draws)
        ]
        games = pl.DataFrame(rows, ["setup_id", "mission_key", "status", "outcome"], orient="row")
        rated = ratings(games.with_columns(replays=0), matrix)
        covered += [row["ci_low"] <= expected[row["role"]][int(row["player"])] <= row["ci_high"] for row in rated]
    assert len(covered) == 1200
    assert 0.93 <= np.mean(covered) <= 0.985
