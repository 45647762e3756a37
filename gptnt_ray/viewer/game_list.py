"""List, filter and search a run's games for the viewer."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

import polars as pl

from gptnt_ray.config.errors import InputError
from gptnt_ray.results.archive import Archive, StoredFork
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.rows import game_row

Row = dict[str, Any]
_FILTERS = ("suite", "defuser", "expert", "condition", "setup_id", "modules", "outcome", "loss_reason")
_COLUMNS = (*_FILTERS, "game_id", "suite_revision", "seed", "attempt", "strikes", "turns", "privileged")
_ORDER = ("suite", "defuser", "expert", "setup_id", "modules", "seed", "attempt", "game_id")
_SEARCHED = ("game_id", "suite", "defuser", "expert", "modules", "seed")
_READING_S = 0.5


class GameList:
    """The viewer's list of games. It follows a run in progress, and reads no file twice."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._rows: dict[Path, Row | None] = {}
        """None for a damaged file."""
        self._sorted: list[Row] = []
        self._choices: dict[str, list[str]] = {}
        self.files: dict[str, Path] = {}
        self._take_from_table()

    def refresh(self) -> None:
        """Read new games, but only for a moment, so that the page answers while a large run is still being read."""
        self.files = self._archive.files()
        began = monotonic()
        rows = {path: self._rows[path] for path in self.files.values() if path in self._rows}
        for path in self.files.values():
            if path not in rows and monotonic() - began < _READING_S:
                rows[path] = None
                with suppress(InputError):
                    rows[path] = list_row(self._archive.read(path))
        if rows != self._rows or not self._choices:
            self._rows = rows
            whole = [row for row in rows.values() if row]
            self._sorted = sorted(whole, key=lambda row: [(row[key] is None, row[key]) for key in _ORDER])
            games = [row for row in whole if row["parent_id"] is None]
            self._choices = {key: sorted({value for row in games for value in _values(row, key)}) for key in _FILTERS}

    def page(self, wanted: Mapping[str, str], start: int, size: int) -> Row:
        """Return one page of the games that fit the filters, with the counts and the filters' choices."""
        games = [row for row in self._sorted if row["parent_id"] is None]
        found = [row for row in games if _fits(row, wanted)]
        return {
            "games": found[start : start + size],
            "found": len(found),
            "total": len(games),
            "unread": len(self.files) - len(self._rows),
            "damaged": len(self._rows) - len(self._sorted),
            "choices": self._choices,
        }

    def forks_of(self, game_id: str) -> list[Row]:
        """Return the rows of a game's forks."""
        return [row for row in self._sorted if row["parent_id"] == game_id]

    def neighbours(self, game_id: str, wanted: Mapping[str, str]) -> tuple[str | None, str | None]:
        """Return the ids of the games before and after this one in the filtered list."""
        ids = [None, *(r["game_id"] for r in self._sorted if r["parent_id"] is None and _fits(r, wanted)), None]
        return (ids[ids.index(game_id) - 1], ids[ids.index(game_id) + 1]) if game_id in ids else (None, None)

    def _take_from_table(self) -> None:
        """Take rows from the games table, which is far quicker than reading each game. `refresh` reads the rest."""
        files = self._archive.folder.files(finished=True)
        with suppress(OSError, pl.exceptions.PolarsError):
            table = pl.scan_parquet(self._archive.folder.path / "games.parquet", glob=False, hive_partitioning=False)
            for row in table.filter(status="finished").select(_COLUMNS).collect().iter_rows(named=True):
                if row["game_id"] in files:
                    self._rows[files[row["game_id"]]] = {**row, "parent_id": None}


def list_row(game: StoredGame) -> Row:
    """Return a game's or a fork's row in the list."""
    row = game_row(game)
    listed = {key: row.get(key) for key in _COLUMNS} | {"outcome": row.get("outcome", "error"), "parent_id": None}
    if isinstance(game, StoredFork):
        listed |= {"parent_id": game.parent_id, "from_step": game.from_step}
    return listed


def _values(row: Row, key: str) -> list[str]:
    if (value := row[key]) is None:
        return []
    return value if isinstance(value, list) else [str(value)]


def _fits(row: Row, wanted: Mapping[str, str]) -> bool:
    if not all(wanted[key] in _values(row, key) for key in _FILTERS if wanted.get(key)):
        return False
    words = wanted.get("search", "").casefold().split()
    return all(any(_is_found(word, key, value) for key in _SEARCHED for value in _values(row, key)) for word in words)


def _is_found(word: str, key: str, value: str) -> bool:
    """Whether a search word finds a value. An id is found only by six or more of its first characters."""
    if key == "game_id":
        return len(word) >= 6 and value.startswith(word)
    return word == value if key == "seed" else word in value.casefold()
