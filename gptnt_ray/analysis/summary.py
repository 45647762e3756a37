"""Solve rates, and a measure's means, by setup, with 95% intervals.

Unlike setups are never pooled. Long games are the likeliest to be unfinished, to fail or to be restarted, and they
are mostly losses. So such games are never left out: a range and an interval cover every way in which they could end.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.analysis.intervals import interval
from gptnt_ray.analysis.labels import Row, key_value
from gptnt_ray.analysis.means import mean_figures
from gptnt_ray.analysis.missions import missions_by_game
from gptnt_ray.analysis.study import (
    APPLIES,
    COUNTS,
    IS_CERTAIN,
    IS_FINISHED,
    IS_WON,
    VALUE_COUNTS,
    WINS,
    Study,
    read_study,
    tallies,
    without_superseded,
)
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.game.mission import NEEDY_MODULE_IDS
from gptnt_ray.results.measures import Measure
from gptnt_ray.results.records import Setup
from gptnt_ray.results.swept import with_swept

SETUP_KEYS = tuple(Setup.model_fields)
_SPLITS = ("module", "seed", "mission_key", "attempt")
_GROUPINGS = {"pairing": ("defuser", "expert"), **{key: (key,) for key in SETUP_KEYS}}
"""Every setup has one value of these, so they only bring rows together."""
_ORDER = ("suite", "suite_revision", "defuser", "expert", "condition", "setup_id")
_SOLVABLE = pl.col("modules").list.filter(~pl.element().is_in(NEEDY_MODULE_IDS))
_PER_MISSION = {
    **WINS,
    "modules_solved": pl.col("modules_solved").filter(IS_FINISHED).sum(),
    "modules_total": pl.col("modules_total").filter(IS_FINISHED).sum(),
    "modules_begun": pl.col("modules_total").sum(),
    "modules_least": pl.col("modules_solved").filter(IS_CERTAIN).sum(),
    "modules_most": pl.when(IS_CERTAIN).then("modules_solved").otherwise("modules_total").sum(),
}
_TOTALS = ("filtered_turns", "input_tokens", "output_tokens", "cost_usd")
_MEANS = {
    "mean_strikes": pl.col("strikes"),
    "mean_turns": pl.col("turns"),
    "mean_tokens": pl.col("input_tokens") + pl.col("output_tokens"),
}
_FIGURES = {
    "timeouts": (pl.col("outcome") == "timeout").sum(),
    "strikeouts": (pl.col("outcome") == "strikeout").sum(),
    # A mean or a total is unknown unless the value is known for every game.
    **{name: pl.when(value.null_count() == 0).then(value.mean()) for name, value in _MEANS.items()},
    **{name: pl.when(pl.col(name).null_count() == 0).then(pl.col(name).sum()) for name in _TOTALS},
}
_NO_GAMES = dict.fromkeys(("timeouts", "strikeouts", "filtered_turns", "input_tokens", "output_tokens"), 0)


def summarise(directories: Sequence[Path], by: Sequence[str] = ()) -> list[Row]:
    """Read run folders or bundles, and return their `scores`."""
    return scores(read_study(directories), by)


def scores(study: Study, by: Sequence[str] = (), pass_at: Sequence[int] = ()) -> list[Row]:
    """Return one row for each setup, split further by `by`. `games` counts finished games only."""
    splits = [key for key in splits_in(by, study.swept_keys) if key in _SPLITS]
    keys, measure = ["setup_id", *splits], study.measure
    if pass_at:
        study.check_is_of_rates("--pass-at")
    games = without_superseded(study.games)
    games = _by_module(games, measure) if "module" in splits else _whole(games)
    counts = _by_mission(games, keys, _PER_MISSION)
    values = _by_mission(games.filter(APPLIES), keys, tallies(measure)) if measure else counts
    figures = _keyed(games.filter(IS_FINISHED).group_by(keys).agg(**_FIGURES), keys)
    groups = _keyed(games.group_by(keys).agg(pl.col(SETUP_KEYS[1:]).first(), **COUNTS, **VALUE_COUNTS), keys)
    owed = owed_by_setup(study)
    for setup in (planned.setup for source in study.sources for planned in source.plan if not splits):
        groups.setdefault((setup.setup_id,), dict(setup) | dict.fromkeys(COUNTS | VALUE_COUNTS, 0))
    filters = filter_columns(study)

    rows = []
    for key, group in groups.items():
        count = counts.get(key, dict.fromkeys(_PER_MISSION, ()))
        modules = {name: count[f"modules_{name}"] for name in ("solved", "begun", "least", "most")}
        row = {
            **{name: group[name] for name in (*SETUP_KEYS, *splits)},
            "games": sum(count["games"]),
            "solved": sum(count["solved"]),
            **{name: group[name] for name in COUNTS},
            "setup_owed" if splits else "owed": len(owed.get(group["setup_id"], ())),
            **rate_figures(count, "rate", ""),
            "missions": sum(map(bool, count["games"])),
            "modules_total": sum(count["modules_total"]),
            "modules_solved": sum(count["modules_solved"]),
            **rate_figures({**modules, "games": count["modules_total"]}, "module_rate", "module_"),
            **{name: figures.get(key, _NO_GAMES).get(name) for name in _FIGURES},
        }
        tally = values.get(key, defaultdict(tuple))
        if measure:
            row |= (
                measure_columns(measure) | mean_figures(tally, measure) | {name: group[name] for name in VALUE_COUNTS}
            )
        for k in pass_at:
            row |= _pass_at(k, tally)
        rows.append({**row, **filters, "swept": dict(study.swept.get(group["setup_id"], {}))})
    groupings = _GROUPINGS | {key: (key,) for key in study.swept_keys}
    order = [*(column for key in by for column in groupings.get(key, ())), *_ORDER, *splits]
    return sorted(rows, key=lambda row: [_rank(key_value(row, key)) for key in order])


def splits_in(by: Sequence[str], swept_keys: Sequence[str] = ()) -> list[str]:
    """Check the `--by` keys, and return those that get a column: the swept ones, and those that split a setup."""
    for key in by:
        if key not in (*_SPLITS, *_GROUPINGS, *swept_keys):
            raise InputError(f"--by: {unknown('key', key, [*_SPLITS, 'suite', 'pairing', 'condition', *swept_keys])}")
    return [key for key in dict.fromkeys(by) if key in (*_SPLITS, *swept_keys)]


def flat_rows(rows: Sequence[Row]) -> list[Row]:
    """Give rows of `scores` a column of one type for each swept key, in place of `swept`."""
    setups = pl.LazyFrame({"setup_id": [row["setup_id"] for row in rows]}, {"setup_id": pl.String})
    swept = with_swept(setups, {row["setup_id"]: row["swept"] for row in rows}).collect().to_dicts()
    return [
        {key: row.get(key, own.get(key)) for key in row | own if key != "swept"}
        for row, own in zip(rows, swept, strict=True)
    ]


def measure_columns(measure: Measure) -> Row:
    """Return the keys that say which measure a row is about."""
    kind = "rate" if measure.is_rate else "bounded" if measure.is_bounded else "number"
    return {"measure": measure.name, "measure_kind": kind, "scorer_version": measure.version}


def filter_columns(study: Study) -> Row:
    """Return the keys that mark a row as filtered, or none."""
    if not study.mission_filter:
        return {}
    placed = {game_id for source in study.sources for game_id in missions_by_game(source)}
    is_filtered = all(owed <= placed for owed in owed_by_setup(study).values())
    return {"mission_filter": study.mission_filter, "is_owed_filtered": is_filtered}


def _rank(value: object) -> tuple[bool, bool, object]:
    """Put no value first, then numbers, and then text."""
    return value is not None, isinstance(value, str), value


def _by_mission(games: pl.DataFrame, keys: Sequence[str], counts: Mapping[str, pl.Expr]) -> dict[tuple[Any, ...], Row]:
    """Return each group's counts, as lists with an entry for each mission."""
    missions = games.group_by(*dict.fromkeys([*keys, "mission_key"])).agg(**counts)
    return _keyed(missions.sort("mission_key").group_by(keys).agg(*counts), keys)


def _keyed(frame: pl.DataFrame, keys: Sequence[str]) -> dict[tuple[Any, ...], Row]:
    return {tuple(row[key] for key in keys): row for row in frame.iter_rows(named=True)}


def _whole(games: pl.DataFrame) -> pl.DataFrame:
    """Mark the games that were won, and count the modules of those that are not finished."""
    modules_total = pl.when(IS_FINISHED).then("modules_total").otherwise(_SOLVABLE.list.len())
    return games.with_columns(is_won=IS_WON, modules_total=modules_total)


def _by_module(games: pl.DataFrame, measure: Measure | None) -> pl.DataFrame:
    """Give each game one row for each module type in it, which is a success if that type was solved."""
    whole = games.drop("modules_total", "modules_solved", "strikes")
    finished = whole.filter(IS_FINISHED).explode("module_results").unnest("module_results").drop_nulls("module")
    others = whole.filter(~IS_FINISHED).with_columns(module=_SOLVABLE).explode("module").drop_nulls("module")
    others = others.with_columns(modules_total=pl.len().over("game_id", "module").cast(pl.Int64))
    others = others.unique(["game_id", "module"])
    by_type = pl.concat([finished, others.drop("module_results")], how="diagonal")
    if measure and not measure.version and measure.name in ("modules_solved", "strikes"):  # each type has its own
        by_type = by_type.with_columns(value=pl.col(measure.name).cast(pl.Float64))
    return by_type.with_columns(is_won=pl.col("modules_solved") == pl.col("modules_total"))


def rate_figures(counts: Mapping[str, Sequence[float]], name: str, prefix: str) -> Row:
    """Return a rate, its range and its interval, from each mission's `WINS`. The rate needs all games finished."""
    keys = (name, f"{name}_low", f"{name}_high", f"{prefix}ci_low", f"{prefix}ci_high")
    if not (begun := sum(counts["begun"])):
        return dict.fromkeys(keys)
    rate = sum(counts["solved"]) / begun if sum(counts["games"]) == begun else None
    bounds = interval(counts["least"], counts["begun"], counts["most"])
    return dict(zip(keys, (rate, sum(counts["least"]) / begun, sum(counts["most"]) / begun, *bounds), strict=True))


def _pass_at(k: int, counts: Mapping[str, Sequence[int]]) -> Row:
    """Estimate without bias the chance that one of k attempts wins, over the missions that have begun as many."""
    enough = {mission: begun for mission, begun in enumerate(counts["begun"]) if begun >= k}
    rounds = min((begun // k for begun in enough.values()), default=0)
    passes = {
        key: [rounds * (1 - math.comb(n - counts[key][mission], k) / math.comb(n, k)) for mission, n in enough.items()]
        for key in ("solved", "least", "most")
    }
    finished = [rounds * (counts["games"][mission] == begun) for mission, begun in enough.items()]
    name = f"pass_at_{k}"
    figures = rate_figures({**passes, "games": finished, "begun": [rounds] * len(enough)}, name, f"{name}_")
    return {**figures, f"{name}_missions": len(enough)}


def owed_by_setup(study: Study) -> dict[str, set[str]]:
    """Return the ids of each setup's planned games that are not finished, errors included."""
    done = set(study.games.filter(IS_FINISHED)["game_id"])
    owed: dict[str, set[str]] = {}
    for planned in (planned for source in study.sources for planned in source.plan):
        owed.setdefault(planned.setup.setup_id, set()).update(set(planned.game_ids) - done)
    return owed
