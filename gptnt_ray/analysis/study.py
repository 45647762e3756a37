"""The games of any mix of run folders and bundles, each counted once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.analysis.labels import STATE_A_RANGE
from gptnt_ray.analysis.missions import chosen_missions, on_missions
from gptnt_ray.analysis.source import Source, read_run
from gptnt_ray.config.errors import InputError
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.measures import Measure, find_measure, with_values
from gptnt_ray.results.records import SweptValue
from gptnt_ray.results.storage.remote import shown_name
from gptnt_ray.results.swept import with_swept

IS_FINISHED = pl.col("status") == "finished"
IS_WON = pl.col("outcome") == "solved"
_IS_RESTARTED = pl.col("replays").fill_null(0) > 0
IS_CERTAIN = IS_FINISHED & ~_IS_RESTARTED
"""Any other game could end either way. So could the episode that a restarted game lost."""
COUNTS = {
    "unfinished": (pl.col("status") == "unfinished").sum(),
    "errors": (pl.col("status") == "error").sum(),
    "restarted": _IS_RESTARTED.sum(),
}
"""The uncertain games of a group. A restarted game may also be unfinished or an error."""
WINS = {
    "begun": pl.len(),
    "games": IS_FINISHED.sum(),
    "solved": (IS_FINISHED & pl.col("is_won")).sum(),
    "least": (IS_CERTAIN & pl.col("is_won")).sum(),
    "most": (~IS_CERTAIN | pl.col("is_won")).sum(),
}
"""A group's games, its wins by the column `is_won`, and the fewest and most wins that its uncertain games allow."""
APPLIES = pl.col("no_value").ne_missing("not_applicable") | _IS_RESTARTED
"""Whether the measure may apply to a game. It could have applied to the episode that a restarted game lost."""
VALUE_COUNTS = {
    "measured": pl.col("value").count(),
    "unscored": (pl.col("no_value") == "unscored").sum(),
    "unknown": (APPLIES & pl.col("no_value").is_in(["unknown", "not_applicable"])).sum(),
    "not_applicable": (~APPLIES).sum(),
}
"""A group's finished games: those that have a value, and those that have none, by the reason."""
_HAS_CERTAIN_VALUE = IS_CERTAIN & pl.col("value").is_not_null()
_START_SECOND = pl.col("started_at").dt.truncate("1s")


@dataclass(frozen=True)
class Study:
    """The games under analysis, and the run folders and bundles that they came from."""

    games: pl.DataFrame
    """The games table, with the index of each game's `directory`, its `module_results` by type, and `with_values`."""
    sources: Sequence[Source]
    directories: int
    measure: Measure | None = None
    """None for the solve rate."""
    swept: Mapping[str, Mapping[str, SweptValue]] = field(default_factory=dict)
    """By `setup_id`. Each key is also a column of `games`."""
    mission_filter: str | None = None
    """The filters that its games and plans have passed, as they were typed."""

    @property
    def swept_keys(self) -> list[str]:
        """The keys that any of its runs has swept."""
        return list(dict.fromkeys(key for values in self.swept.values() for key in values))

    def check_is_of_rates(self, option: str) -> None:
        """Raise InputError unless every game's value is 0 or 1, as the option needs."""
        if not self.measure or self.measure.is_rate:
            return
        problem = f"{option} needs a measure that is 0 or 1 for each game, and {self.measure.name}"
        if self.measure.looks_like_a_rate:
            raise InputError(f"{problem} could be anything in the games that are uncertain. {STATE_A_RANGE}")
        raise InputError(f"{problem} is not.")

    def ingredients(self, setup_id: str) -> dict[str, Any]:
        """Return what a setup's id is the hash of. Where that is lost, the setup is like no other."""
        known = (source.ingredients[setup_id] for source in self.sources if setup_id in source.ingredients)
        return next(known, {"setup": setup_id})


def read_study(
    directories: Sequence[Path],
    *,
    are_kept_apart: bool = False,
    measure: str | None = None,
    missions: Sequence[str] = (),
) -> Study:
    """Read run folders, bundles and folders of bundles. A game that is copied in several counts once.

    `measure` names a score or a column, and `missions` are filters such as `module=Wires,Maze` or `seed!=7`.
    """
    found = [(index, source) for index, directory in enumerate(directories) for source in _sources(directory)]
    for (first, one), (second, other) in () if are_kept_apart else combinations(found, 2):
        if change := next(_changes_of_model(one, other), None):
            problem = (
                f"{shown_name(directories[first])} and {shown_name(directories[second])} hold one setup, but {change}"
            )
            raise InputError(f"{problem} They cannot be pooled. Read them one at a time, or compare the two.")
    found.sort(key=lambda each: each[1].folder is None)  # a run folder knows more of a game than its bundle does
    if missions:
        keys = chosen_missions([source for _, source in found], missions)
        found = [(index, on_missions(source, keys)) for index, source in found]
    sources = [source for _, source in found]
    chosen = None if measure is None else find_measure(measure, [each.folder for each in sources if each.folder])
    games = pl.concat(with_values(_games_of(source, index), chosen, source.folder) for index, source in found)
    if chosen and chosen.version and len(sources) > 1:  # only one copy of a game may have been scored
        scored_first = pl.col("value", "no_value").sort_by(
            pl.col("no_value").eq_missing("unscored"), maintain_order=True
        )
        games = games.with_columns(scored_first.first().over("game_id", IS_FINISHED, "started_at"))
    # A copy holds the very same plays, though one may have finished since. A bundle gives times only to the second.
    is_first = pl.struct("game_id", IS_FINISHED, "started_at").is_first_distinct()
    is_first_in_its_second = pl.struct("game_id", IS_FINISHED, _START_SECOND).is_first_distinct()
    games = games.filter(pl.when("is_bundled").then(is_first_in_its_second).otherwise(is_first))
    swept = {setup_id: values for source in sources for setup_id, values in source.swept.items()}
    games = with_swept(games.drop("is_bundled").lazy(), swept).collect()
    if chosen and chosen.looks_like_a_rate and games.filter(APPLIES, ~_HAS_CERTAIN_VALUE).is_empty():
        chosen = replace(chosen, is_rate=True, lowest=0, highest=1)  # no game is left that could be anything else
    return Study(games, sources, len(directories), chosen, swept, " and ".join(missions) or None)


def tallies(measure: Measure) -> dict[str, pl.Expr]:
    """Count a measure as `WINS` counts wins, over games to which it `APPLIES`. `solved` is the values' total."""
    value, is_certain = pl.col("value"), _HAS_CERTAIN_VALUE
    totals = {
        "solved": value.sum(),
        "least": pl.when(is_certain).then(value).otherwise(measure.lowest).sum(),
        "most": pl.when(is_certain).then(value).otherwise(measure.highest).sum(),
    }
    kind = pl.Int64 if measure.is_rate else pl.Float64
    counts = {"begun": pl.len(), "games": value.count(), "uncertain": (~is_certain).sum()}
    return counts | {key: total.cast(kind) for key, total in totals.items()}


def without_superseded(games: pl.DataFrame) -> pl.DataFrame:
    """Drop the unfinished and error rows of games that finished elsewhere, and keep one for each game that did not.

    A game that took turns in one folder, and was played afresh to its end in another, counts as restarted.
    """
    finished, lost = games.filter(IS_FINISHED), games.filter(~IS_FINISHED, pl.col("turns").ne_missing(0))
    for start in (pl.col("started_at"), _START_SECOND):
        lost = lost.join(finished, left_on=["game_id", start], right_on=["game_id", "started_at"], how="anti")
    is_last = pl.struct("game_id", IS_FINISHED).is_last_distinct()
    is_afresh = IS_FINISHED & is_last & pl.col("game_id").is_in(lost["game_id"].implode())
    games = games.with_columns(replays=pl.col("replays").fill_null(0) + is_afresh)
    return games.filter(IS_FINISHED | (is_last & ~pl.col("game_id").is_in(finished["game_id"].implode())))


def _changes_of_model(one: Source, other: Source) -> Iterator[str]:
    for setup_id in one.served.keys() & other.served.keys():
        before, after = one.served[setup_id], other.served[setup_id]
        yield from filter(None, (before[role].change_to(after[role]) for role in before.keys() & after.keys()))


def _sources(directory: Path) -> list[Source]:
    if (folder := RunFolder(directory)).exists or folder.remote:
        return [read_run(directory)]
    from gptnt_ray.analysis.bundles import read_bundles  # it loads the model libraries

    return read_bundles(directory)


def _games_of(source: Source, directory: int) -> pl.DataFrame:
    by_type = source.modules.group_by("game_id", "module").agg(
        modules_total=pl.len().cast(pl.Int64), modules_solved=pl.sum("solved").cast(pl.Int64), strikes=pl.sum("strikes")
    )
    result = pl.struct("module", "modules_total", "modules_solved", "strikes")
    by_game = by_type.group_by("game_id").agg(pl.sum("modules_total"), module_results=result)
    games = source.games.join(by_game, on="game_id", how="left", maintain_order="left")
    return games.with_columns(directory=directory, is_bundled=source.folder is None)
