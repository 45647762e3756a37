"""The measures and scores of a run folder, as the viewer shows them. Scores are read again when their files change."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl

from gptnt_ray.config.errors import InputError
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.game_files import version_of
from gptnt_ray.results.measures import find_measure, measure_names, with_values
from gptnt_ray.results.rows import SCHEMAS
from gptnt_ray.results.scores import scores_table

Row = dict[str, Any]
MEASURED = ("status", *measure_names([]))
"""The columns of the games table that `values` needs."""
_SCHEMA = {name: SCHEMAS.games[name] for name in ("game_id", "outcome", *MEASURED)}


class Measures:
    """Follows a run folder's scores."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._version: object = None
        self.names: list[str] = []
        self._scores: dict[str, list[Row]] = {}
        self._latest: tuple[str, Sequence[Row], dict[str, Row]] | None = None

    def refresh(self) -> None:
        """Read the scores, if any have been written since they were last read."""
        files = [self._folder.path / "scorers.json", *self._folder.path.glob("scores/*")]
        if (version := {path: version_of(path) for path in files}) != self._version:
            self.names, self._scores, self._latest = measure_names([self._folder]), defaultdict(list), None
            for row in scores_table(self._folder).iter_rows(named=True):
                self._scores[row.pop("game_id")].append(row)
            self._version = version

    def scores_of(self, game_id: str) -> list[Row]:
        """Give a game's rows of the scores table."""
        return self._scores.get(game_id, [])

    def values(self, name: str, games: Sequence[Row]) -> dict[str, Row]:
        """Give each game's `value`, and the reason if it has `no_value`, by its id. The latest answer is kept."""
        if self._latest is None or self._latest[0] != name or self._latest[1] is not games:
            try:
                measure = find_measure(name, [self._folder])
            except InputError as error:  # the page has no options
                raise InputError(str(error).removeprefix("--measure: ")) from None
            frame = with_values(pl.DataFrame(games, _SCHEMA), measure, self._folder)
            rows = frame.select("game_id", "value", "no_value").iter_rows(named=True)
            self._latest = name, games, {row["game_id"]: row for row in rows}
        return self._latest[2]
