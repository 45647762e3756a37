"""The scores that scorers have given a run's games.

`scores/NAME.VERSION.jsonl` has a line for each scored game, and `scorers.json` names each scorer's current version.
Earlier versions stay, so going back to one costs nothing.
"""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import validated
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.lines import append_line, read_lines
from gptnt_ray.system.writing import write_atomically

NAME_PATTERN = r"^[\w-]{1,80}$"
_Name = Annotated[str, Field(pattern=NAME_PATTERN)]
SCHEMA = pl.Schema(
    {
        "game_id": pl.String(),
        "scorer": pl.String(),
        "value": pl.Float64(),
        "role": pl.String(),
        "step": pl.Int64(),
        "explanation": pl.String(),
        "version": pl.String(),
    }
)


class Score(BaseModel):
    """A number that a scorer gives a game, or one of its steps. None means that it does not apply."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)  # a name's pattern is slow to compile

    value: FiniteFloat | None
    name: _Name | None = None
    """Tells apart the scores of a scorer that gives several. They are listed as `SCORER.NAME`."""
    role: PlayerRole | None = None
    step: int | None = None
    explanation: str | None = None
    range: tuple[FiniteFloat, FiniteFloat] | None = None
    """The lowest and the highest value that it could have had in any game. For True or False, it is 0 to 1."""

    @model_validator(mode="before")
    @classmethod
    def _flag_has_a_range(cls, stated: Any) -> Any:
        if isinstance(stated, dict) and isinstance(stated.get("value"), bool | np.bool_):
            return {"range": (0, 1), **stated, "value": float(stated["value"])}
        return stated

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.range and self.value is not None and not self.range[0] <= self.value <= self.range[1]:
            raise ValueError(f"the value {self.value:g} is outside its range.")
        if self.step is not None and self.role is None:
            raise ValueError("a score of a step needs its role too, since each role's steps count from 1.")
        return self


class _ScoredGame(BaseModel, defer_build=True):
    game_id: str
    scores: list[Score]
    is_withdrawn: bool = False


class _Scorers(BaseModel, defer_build=True):
    format_version: Literal[1] = 1
    versions: dict[_Name, _Name] = {}


class ScoreFile:
    """The scores of one version of one scorer. Whoever writes holds the folder's lock."""

    def __init__(self, folder: RunFolder, scorer: str, version: str) -> None:
        self._folder, self.scorer, self.version = folder, scorer, version
        self._path = folder.path / "scores" / f"{scorer}.{version}.jsonl"

    def read(self) -> dict[str, list[Score]]:
        """Give the scores of each game that has been scored."""
        latest = {line.game_id: line for line in read_lines(self._path, _ScoredGame)}
        return {game_id: line.scores for game_id, line in latest.items() if not line.is_withdrawn}

    def add(self, game_id: str, scores: Iterable[Score]) -> None:
        """Store all of one game's scores."""
        append_line(self._path, _ScoredGame(game_id=game_id, scores=list(scores)))

    def withdraw(self, game_ids: Iterable[str]) -> None:
        """Have these games count as unscored. Their earlier lines stay in the file."""
        for game_id in game_ids:
            append_line(self._path, _ScoredGame(game_id=game_id, scores=[], is_withdrawn=True))

    def make_current(self) -> None:
        """Have the tables show this version of the scorer, and no other."""
        if (versions := _versions(self._folder)).get(self.scorer) != self.version:
            current = _Scorers(versions=versions | {self.scorer: self.version})
            write_atomically(_index(self._folder), current.model_dump_json(indent=1) + "\n")

    def rows(self) -> Iterator[tuple[object, ...]]:
        """Give its rows of the scores table."""
        for game_id, scores in self.read().items():
            for each in scores:
                name = f"{self.scorer}.{each.name}" if each.name else self.scorer
                yield game_id, name, each.value, each.role, each.step, each.explanation, self.version


def current_files(folder: RunFolder) -> dict[str, ScoreFile]:
    """Give the current version of each scorer, by its name."""
    return {scorer: ScoreFile(folder, scorer, version) for scorer, version in _versions(folder).items()}


def scores_table(folder: RunFolder, scorers: Collection[str] | None = None) -> pl.DataFrame:
    """Read the current scores of these scorers, or of all."""
    files = (file for name, file in current_files(folder).items() if scorers is None or name in scorers)
    return pl.DataFrame([row for file in files for row in file.rows()], SCHEMA, orient="row")


def counted_scores(folder: RunFolder, name: str) -> dict[str, list[Score]]:
    """Give each scored game's own scores called `SCORER` or `SCORER.NAME`, or else those of its steps."""
    scorer, dot, inner = name.partition(".")
    file, counted = current_files(folder).get(scorer), {}
    for game_id, scores in file.read().items() if file else ():
        named = [each for each in scores if each.name == (inner if dot else None)]
        counted[game_id] = [each for each in named if each.step is None] or named
    return counted


def value_of(scores: Iterable[Score]) -> float | None:
    """Give the mean of a game's counted scores, or None if none of them applies."""
    values = [each.value for each in scores if each.value is not None]
    return sum(values) / len(values) if values else None


def scores_by_game(folder: RunFolder, name: str) -> pl.DataFrame:
    """Give `game_id`, `value` and `version` for each game that this score's scorer has scored."""
    version = _versions(folder).get(name.partition(".")[0])
    rows = [(game_id, value_of(scores), version) for game_id, scores in counted_scores(folder, name).items()]
    return pl.DataFrame(rows, {key: SCHEMA[key] for key in ("game_id", "value", "version")}, orient="row")


def _index(folder: RunFolder) -> Path:
    return folder.path / "scorers.json"


def _versions(folder: RunFolder) -> dict[str, str]:
    path = _index(folder)
    return validated(_Scorers, read_json(path), path).versions if path.exists() else {}
