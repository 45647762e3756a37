"""Give a run folder's games and turns the values of a measure, and find the games that meet an SQL condition."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import polars as pl

from gptnt_ray.config.errors import InputError
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.measures import Measure, with_values
from gptnt_ray.results.scores import Score, current_files, scores_by_game, scores_table
from gptnt_ray.results.tables import load

_NO_VALUE = {
    "unscored": "games that have no score {} yet (see `score`)",
    "unknown": "games whose {} is not known",
    "not_applicable": "games to which {} does not apply",
}
_UNSCORED, _FAILS = _NO_VALUE["unscored"], "games that do not pass --where"


class FolderValues:
    """One measure's values in one run folder."""

    def __init__(self, folder: RunFolder, measure: Measure) -> None:
        games = with_values(load(folder.path).games.drop("final_state").collect(), measure, folder)
        self.name = measure.name
        self._values: dict[str, float | None] = dict(games.select("game_id", "value").iter_rows())
        self._reasons: dict[str, str] = dict(games.select("game_id", "no_value").drop_nulls().iter_rows())
        scorer, _, part = measure.name.partition(".")
        file = current_files(folder).get(scorer) if measure.version else None
        scored = file.read() if file else {}
        self._scores = {key: [each for each in own if (each.name or "") == part] for key, own in scored.items()}

    def lack_in(self, game_id: str) -> str | None:
        """Say why nothing in a game has a value, as a cause for leaving it out."""
        if self._values.get(game_id) is not None or _mean(self._scores.get(game_id, [])) is not None:
            return None
        return _NO_VALUE[self._reasons.get(game_id, "unknown")].format(self.name)

    def of(self, game_id: str, role: str, step: int | None) -> float | None:
        """Give the value of a turn, or with no step that of a role's whole conversation.

        The closest score counts: the turn's own, its role's, or its game's. Failing those, a conversation has
        the mean of its turns.
        """
        if (scores := self._scores.get(game_id)) is None:
            return self._values[game_id]
        for place in ((role, step), (role, None), (None, None)):
            if found := [each for each in scores if (each.role, each.step) == place]:
                return _mean(found)
        return _mean([each for each in scores if each.role == role]) if step is None else None


def _mean(scores: Sequence[Score]) -> float | None:
    values = [each.value for each in scores if each.value is not None]
    return fmean(values) if values else None


def where_causes(folders: Sequence[RunFolder], where: str) -> dict[tuple[str, str], str | None]:
    """Say why an SQL condition leaves each game out, by its folder and id. It is None for a game that passes.

    The condition may name scores. A game that one of them has not scored never passes, whatever else it says.
    """
    tables = [load(folder.path).games.with_columns(folder=pl.lit(str(folder.path))) for folder in folders]
    games = pl.concat(tables, how="diagonal_relaxed")  # each run may have swept other keys
    columns = games.collect_schema()
    scores = {name for folder in folders for name in scores_table(folder)["scorer"].unique()}
    try:
        condition = pl.sql_expr(where)
        cause = pl.when(condition).then(None).otherwise(pl.lit(_FAILS))
        for written in dict.fromkeys(condition.meta.root_names()):
            kind, _, name = written.rpartition("=")
            if not kind and name in scores and name in columns:
                raise InputError(f'--where: {name} is a score and a column. Write "score={name}" or "column={name}".')
            if kind == "column":
                games = games.with_columns(pl.col(name).alias(written))
            elif kind in ("", "score") and name in scores:
                games = games.join(_scores(folders, name, written), on=["folder", "game_id"], how="left")
                cause = pl.when(pl.col(f"{written} is scored")).then(cause).otherwise(pl.lit(_UNSCORED.format(name)))
        rows = games.select("folder", "game_id", cause.alias("cause")).collect().iter_rows()
    except pl.exceptions.PolarsError as error:
        quoted = ", ".join(f'"{name}"' for name in sorted(scores))
        hint = f". Scores are written in double quotes: {quoted}." if scores else ""
        raise InputError(f"--where {where!r}: {str(error).splitlines()[0]}{hint}") from None
    return defaultdict(lambda: _FAILS, {(folder, game_id): cause for folder, game_id, cause in rows})


def _scores(folders: Sequence[RunFolder], name: str, column: str) -> pl.LazyFrame:
    """Give a score as a column, and whether each game is scored, by folder and game."""
    scored = pl.concat(scores_by_game(each, name).with_columns(folder=pl.lit(str(each.path))) for each in folders)
    if len(versions := scored["version"].unique().sort()) > 1:
        raise InputError(f"--where: the folders have {name} from unlike versions of its scorer: {', '.join(versions)}.")
    is_scored = pl.lit(value=True).alias(f"{column} is scored")
    return scored.lazy().select("folder", "game_id", pl.col("value").alias(column), is_scored)
