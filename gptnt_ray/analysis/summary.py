"""Solve rates by setup, with 95% intervals that need no SciPy, since `run` prints them too.

Unlike setups are never pooled, and errors stand beside a rate, never in it.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist
from typing import Any

import polars as pl

from gptnt_ray.analysis.labels import Row
from gptnt_ray.analysis.study import IS_FINISHED, Study, read_study, without_superseded_errors
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.game.mission import NEEDY_MODULE_IDS
from gptnt_ray.results.records import Setup
from gptnt_ray.results.tables import load, reporting_damage

SETUP_KEYS = tuple(Setup.model_fields)
_SPLITS = ("module", "seed", "mission_key", "attempt")
_GROUPINGS = {"pairing": ("defuser", "expert"), **{key: (key,) for key in SETUP_KEYS}}
"""Every setup has one value of these, so they only bring rows together."""
_ORDER = ("suite", "suite_revision", "defuser", "expert", "condition", "setup_id")
_PER_MISSION = ("solved", "games", "modules_solved", "modules_total")
_Z = NormalDist().inv_cdf(0.975)
_WORST_CASE_WEIGHT = 2
"""The weight, in missions, of the worst case: that a mission's attempts all go the same way."""
_TOTALS = ("filtered_turns", "input_tokens", "output_tokens", "cost_usd")
"""A total is unknown unless the value is known for every game."""
_FIGURES = {
    "timeouts": (pl.col("outcome") == "timeout").sum(),
    "strikeouts": (pl.col("outcome") == "strikeout").sum(),
    "mean_strikes": pl.col("strikes").mean(),
    "mean_turns": pl.col("turns").mean(),
    "mean_tokens": (pl.col("input_tokens") + pl.col("output_tokens")).mean(),
    **{name: pl.when(pl.col(name).null_count() == 0).then(pl.col(name).sum()) for name in _TOTALS},
}
_NO_GAMES = dict.fromkeys(("timeouts", "strikeouts", "filtered_turns", "input_tokens", "output_tokens"), 0)


def summarise(directories: Sequence[Path], by: Sequence[str] = ()) -> list[Row]:
    """Read run folders or bundles, and return their `scores`."""
    return scores(read_study(directories), by)


def scores(study: Study, by: Sequence[str] = (), pass_at: Sequence[int] = ()) -> list[Row]:
    """Return one row for each setup, split further by `by`. `games` counts finished games only."""
    splits = splits_in(by)
    keys = ["setup_id", *splits]
    games = without_superseded_errors(study.games)
    games = _by_module(games) if "module" in splits else games.with_columns(solved=pl.col("outcome") == "solved")
    finished = games.filter(IS_FINISHED)
    missions = finished.group_by(*dict.fromkeys([*keys, "mission_key"])).agg(
        pl.col("solved", "modules_solved", "modules_total").sum(), games=pl.len()
    )
    counts = _keyed(missions.sort("mission_key").group_by(keys).agg(*_PER_MISSION), keys)
    figures = _keyed(finished.group_by(keys).agg(**_FIGURES), keys)
    groups = _keyed(games.group_by(keys).agg(pl.col(SETUP_KEYS[1:]).first(), errors=(~IS_FINISHED).sum()), keys)
    owed = {} if splits else owed_by_setup(study)
    for setup in (planned.setup for source in study.sources for planned in source.plan if not splits):
        groups.setdefault((setup.setup_id,), {**dict(setup), "errors": 0})

    rows = []
    for key, group in groups.items():
        count = counts.get(key, dict.fromkeys(_PER_MISSION, ()))
        row = {
            **{name: group[name] for name in (*SETUP_KEYS, *splits)},
            "games": sum(count["games"]),
            "solved": sum(count["solved"]),
            "errors": group["errors"],
            **({} if splits else {"owed": len(owed.get(group["setup_id"], ()))}),
            **_rate(count["solved"], count["games"], "rate", ""),
            "missions": len(count["games"]),
            "modules_total": sum(count["modules_total"]),
            "modules_solved": sum(count["modules_solved"]),
            **_rate(count["modules_solved"], count["modules_total"], "module_rate", "module_"),
            **{name: figures.get(key, _NO_GAMES).get(name) for name in _FIGURES},
        }
        for k in pass_at:
            row |= _pass_at(k, count["solved"], count["games"])
        rows.append(row)
    order = [*(column for key in by for column in _GROUPINGS.get(key, ())), *_ORDER, *splits]
    return sorted(rows, key=lambda row: [(row[key] is not None, row[key]) for key in order])


def splits_in(by: Sequence[str]) -> list[str]:
    """Check the `--by` keys, and return those that split a setup into several rows."""
    for key in by:
        if key not in (*_SPLITS, *_GROUPINGS):
            raise InputError(f"--by: {unknown('key', key, [*_SPLITS, 'suite', 'pairing', 'condition'])}")
    return [key for key in dict.fromkeys(by) if key in _SPLITS]


def _keyed(frame: pl.DataFrame, keys: Sequence[str]) -> dict[tuple[Any, ...], Row]:
    return {tuple(row[key] for key in keys): row for row in frame.iter_rows(named=True)}


def _by_module(games: pl.DataFrame) -> pl.DataFrame:
    """Give each game one row for each module type in it, which is a success if that type was solved."""
    whole = games.drop("modules_total", "modules_solved", "strikes")
    finished = whole.filter(IS_FINISHED).explode("module_results").unnest("module_results").drop_nulls("module")
    failed = whole.filter(~IS_FINISHED).with_columns(module=pl.col("modules").list.unique()).explode("module")
    failed = failed.filter(~pl.col("module").is_in(NEEDY_MODULE_IDS))  # they are never solved, so have no row
    by_type = pl.concat([finished, failed.drop("module_results")], how="diagonal")
    return by_type.with_columns(solved=pl.col("modules_solved") == pl.col("modules_total"))


def _rate(solved: Sequence[float], games: Sequence[float], name: str, prefix: str) -> Row:
    figures = (sum(solved) / sum(games), *interval(solved, games)) if sum(games) else (None, None, None)
    return dict(zip((name, f"{prefix}ci_low", f"{prefix}ci_high"), figures, strict=True))


def _pass_at(k: int, solved: Sequence[int], games: Sequence[int]) -> Row:
    """Estimate without bias the chance that one of k attempts wins, over the missions that have as many."""
    enough = [(won, played) for won, played in zip(solved, games, strict=True) if played >= k]
    chances = [1 - math.comb(played - won, k) / math.comb(played, k) for won, played in enough]
    rounds = min((played // k for _, played in enough), default=0)
    name = f"pass_at_{k}"
    rate = _rate([chance * rounds for chance in chances], [rounds] * len(chances), name, f"{name}_")
    return {**rate, f"{name}_missions": len(chances)}


def owed_by_setup(study: Study) -> dict[str, set[str]]:
    """Return the ids of each setup's planned games that are not finished, errors included."""
    done = set(study.games.filter(IS_FINISHED)["game_id"])
    owed: dict[str, set[str]] = {}
    for planned in (planned for source in study.sources for planned in source.plan):
        owed.setdefault(planned.setup.setup_id, set()).update(set(planned.game_ids) - done)
    return owed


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


_NOTABLE_SHARE = 0.1
_SLOWDOWN = 1.5
_FEWEST_CALLS = 20


def time_use(directory: Path) -> str | None:
    """Say where a run's turn time went, and whether more rooms would help. Return None if no model was called."""
    tables = load(directory)
    calls = tables.steps.filter(pl.col("calls_in_flight").is_not_null(), is_reflection=False)
    calls = calls.join(tables.games.select("game_id", "defuser", "expert"), on="game_id")
    seconds = pl.col("model_seconds")
    load_share = pl.col("calls_in_flight") / pl.col("calls_in_flight").max()
    # The slowdown is how much longer an endpoint takes at its busiest than at half that load or less.
    busy, quiet = seconds.filter(load_share > 0.75), seconds.filter(load_share <= 0.5)
    by_seat = calls.group_by("role", pl.when(role="defuser").then("defuser").otherwise("expert").alias("player")).agg(
        pl.col("model_seconds", "waited_seconds", "harness_seconds").sum(),
        slowdown=pl.when(quiet.len() >= _FEWEST_CALLS).then(busy.median() / quiet.median()),
    )
    with reporting_damage(directory):
        *parts, slowdown = by_seat.select(pl.col("^.*_seconds$").sum(), pl.col("slowdown").max()).collect().row(0)
    if not (total := sum(parts)):
        return None
    model, waiting, harness = (part / total for part in parts)
    if waiting > _NOTABLE_SHARE:
        advice = "More rooms would not help: calls already wait for a limit or a retry."
    elif harness > _NOTABLE_SHARE:
        advice = "More rooms would help only with more CPUs."
    elif slowdown and slowdown > _SLOWDOWN:
        advice = f"More rooms would help little: replies took {slowdown:.1f} times as long at full load."
    else:
        advice = "More rooms should help, for as long as the endpoints keep up."
    return f"model {model:.0%}, rate limits {waiting:.0%}, harness {harness:.0%}. {advice}"
