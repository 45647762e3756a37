"""Measures: the scores, and the columns of the games table, that can take the place of the solve rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.rows import SCHEMAS
from gptnt_ray.results.scores import counted_scores, current_files, scores_by_game, scores_table, value_of

_NOT_RESULTS = ("suite_revision", "seed", "rule_seed", "attempt", "privileged", "is_reflecting")
_COLUMNS = tuple(
    name
    for name, kind in SCHEMAS.games.items()
    if (kind.is_numeric() or kind == pl.Boolean) and name not in _NOT_RESULTS
)
_MAY_NOT_APPLY = ("seconds_to_first_progress", "recovered_after_strike", "edgework_seen")
"""In a graded game, a null in one of these means that it does not apply. Any other null is an unknown value."""
_IS_GRADED = pl.col("wasted_turns").is_not_null()


@dataclass(frozen=True)
class Measure:
    """A score or a column, and the values that it can take."""

    name: str
    version: str | None = None
    """The scorer's. It is None for a column."""
    is_rate: bool = False
    """Whether every value is 0 or 1, and none could be outside those two."""
    lowest: float = -math.inf
    highest: float = math.inf
    looks_like_a_rate: bool = False
    """Whether it states no range, and its stored values are all 0 or 1. The next could still be anything."""

    @property
    def reach(self) -> float:
        """How far apart two values can be."""
        return self.highest - self.lowest

    @property
    def is_bounded(self) -> bool:
        """Whether it has both a lowest and a highest value."""
        return math.isfinite(self.reach)


def measure_names(folders: Sequence[RunFolder]) -> list[str]:
    """List the scores of these run folders, and then the columns."""
    return [*sorted({name for folder in folders for name in scores_table(folder)["scorer"].unique()}), *_COLUMNS]


def find_measure(name: str, folders: Sequence[RunFolder]) -> Measure:
    """Look a measure up. A score has bounds only if all its stored values state the same range."""
    if name in _COLUMNS:
        is_flag = SCHEMAS.games[name] == pl.Boolean
        return Measure(name, is_rate=is_flag, lowest=0, highest=1 if is_flag else math.inf)
    games = [scores for folder in folders for scores in counted_scores(folder, name).values()]
    if not any(games):
        names = measure_names(folders)
        nearest = unknown("measure", name, names).partition(" Valid: ")[0]
        raise InputError(f"--measure: {nearest} Valid: {', '.join(names)}.")
    version, are_flags = _version(name.partition(".")[0], folders), set(map(value_of, games)) <= {0, 1, None}
    ranges = {each.range for scores in games for each in scores if each.value is not None}
    # Ranges that differ from game to game say nothing of a game that has no score yet.
    if len(ranges) == 1 and (stated := ranges.pop()) and stated[0] < stated[1]:
        return Measure(name, version, is_rate=are_flags and stated == (0, 1), lowest=stated[0], highest=stated[1])
    return Measure(name, version, looks_like_a_rate=are_flags)


def _version(scorer: str, folders: Sequence[RunFolder]) -> str:
    found = {file.version: folder.name for folder in folders if (file := current_files(folder).get(scorer))}
    if len(found) > 1:
        places = " and ".join(f"{name} has version {version}" for version, name in found.items())
        raise InputError(f"--measure: the scorer {scorer} is not the same everywhere: {places}. Score them with one.")
    return next(iter(found))


def with_values(games: pl.DataFrame, measure: Measure | None, folder: RunFolder | None) -> pl.DataFrame:
    """Add each finished game's `value`, which is 1 or 0 for a win or a loss if there is no measure.

    `no_value` says why a finished game has none: it is `unscored`, `unknown` or `not_applicable`.
    """
    value, reason = pl.col("outcome") == "solved", pl.lit("unknown")
    if measure and measure.version:
        scored = scores_by_game(folder, measure.name) if folder else games.clear().with_columns(value=0.0)
        value = pl.col("game_id").replace_strict(scored["game_id"], scored["value"], default=None)
        is_scored = pl.col("game_id").is_in(scored["game_id"].implode())
        reason = pl.when(is_scored).then(pl.lit("not_applicable")).otherwise(pl.lit("unscored"))
    elif measure:
        value = pl.col(measure.name)
        if measure.name in _MAY_NOT_APPLY:
            reason = pl.when(_IS_GRADED).then(pl.lit("not_applicable")).otherwise(reason)
    is_finished = pl.col("status") == "finished"
    games = games.with_columns(value=pl.when(is_finished).then(value.cast(pl.Float64)))
    return games.with_columns(no_value=pl.when(is_finished & pl.col("value").is_null()).then(reason))
