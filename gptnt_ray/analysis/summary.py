"""Solve rates by setup. Unlike setups are never pooled, and errors stand beside a rate, never in it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.analysis.intervals import interval
from gptnt_ray.project.errors import InputError, unknown
from gptnt_ray.results.run_folder import RunFolder
from gptnt_ray.results.stored import Setup
from gptnt_ray.results.tables import load

Row = dict[str, Any]
_SETUP_KEYS = tuple(Setup.model_fields)
SPLITS = ("module", "seed", "mission_key", "attempt")
_ORDER = ("suite", "suite_revision", "defuser", "expert", "setup_id")
_NO_GAMES = {
    **dict.fromkeys(("games", "solved", "errors", "filtered_turns", "input_tokens", "output_tokens"), 0),
    **dict.fromkeys(("rate", "ci_low", "ci_high", "mean_strikes", "mean_turns", "cost_usd")),
}


def summarise(directories: Sequence[Path], by: Sequence[str] = ()) -> list[Row]:
    """One row for each setup, split further by `by`. `games` counts finished games only."""
    for key in by:
        if key not in (*SPLITS, *_SETUP_KEYS):
            raise InputError(f"--by: {unknown('key', key, SPLITS)}")
    splits = [key for key in dict.fromkeys(by) if key in SPLITS]
    folders = list(dict.fromkeys(directory.resolve() for directory in directories))
    games = pl.concat(_scored(folder, by_module="module" in splits) for folder in folders)
    # A copy of a folder holds the very same plays, which must not count twice.
    games = games.unique(["game_id", "started_at", *splits], maintain_order=True)
    finished = pl.col("status") == "finished"
    games = games.filter(finished | ~finished.any().over("game_id"))

    rows = [_row(group, splits) for group in games.collect().partition_by("setup_id", *splits)]
    if not splits:
        rows = _with_owed(rows, games, folders)
    return sorted(rows, key=lambda row: [(row[key] is not None, row[key]) for key in (*_ORDER, *splits)])


def _scored(folder: Path, *, by_module: bool) -> pl.LazyFrame:
    """By module, a game counts once for each type in it, and is a success if that type was solved."""
    tables = load(folder)
    games = tables.games.drop("final_state")
    if not by_module:
        return games.with_columns(solved=pl.col("outcome") == "solved")
    modules = tables.modules.group_by("game_id", "module").agg(pl.col("solved").all(), pl.col("strikes").sum())
    by_type = games.drop("strikes").with_columns(module=pl.col("modules").list.unique()).explode("module")
    return by_type.join(modules, on=["game_id", "module"], how="left")


def _row(group: pl.DataFrame, splits: Sequence[str]) -> Row:
    finished = group.filter(status="finished")
    missions = finished.group_by("mission_key").agg(pl.col("solved").sum(), games=pl.len()).sort("mission_key")
    solved, costs = int(missions["solved"].sum()), finished["cost_usd"]
    low, high = interval(list(missions["solved"]), list(missions["games"])) if len(finished) else (None, None)
    return {
        **group.select(*_SETUP_KEYS, *splits).row(0, named=True),
        "games": len(finished),
        "solved": solved,
        "errors": len(group) - len(finished),
        "rate": solved / len(finished) if len(finished) else None,
        "ci_low": low,
        "ci_high": high,
        "mean_strikes": finished["strikes"].mean(),
        "mean_turns": finished["turns"].mean(),
        **{name: int(finished[name].sum()) for name in ("filtered_turns", "input_tokens", "output_tokens")},
        "cost_usd": costs.sum() if len(costs) and not costs.has_nulls() else None,
    }


def _with_owed(rows: list[Row], games: pl.LazyFrame, folders: Sequence[Path]) -> list[Row]:
    """Add `owed`: planned games that are not finished, errors included. A setup with no game yet gets a row."""
    done = set(games.filter(status="finished").select("game_id").collect().to_series())
    by_setup, owed = {row["setup_id"]: row for row in rows}, dict[str, set[str]]()
    for planned in (planned for folder in folders for planned in RunFolder(folder).record().plan):
        owed.setdefault(planned.setup.setup_id, set()).update(set(planned.game_ids) - done)
        by_setup.setdefault(planned.setup.setup_id, {**dict(planned.setup), **_NO_GAMES})
    return [{**row, "owed": len(owed.get(setup_id, ()))} for setup_id, row in by_setup.items()]
