"""The viewer's list of games, and how their run stands."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

import polars as pl

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.results.activity import Activity, read_activity
from gptnt_ray.results.folder import Archive
from gptnt_ray.results.game_files import version_of
from gptnt_ray.results.journals import JOURNAL_SUFFIX
from gptnt_ray.results.records import StoredFork, StoredGame
from gptnt_ray.results.rows import HAS_OLD_DIAGNOSIS, game_row
from gptnt_ray.results.spending import noted_spending
from gptnt_ray.viewer.measured import MEASURED, Measures

Row = dict[str, Any]
_PAGE_SIZE = 100
_READING_S = 0.5
_SETUP = ("suite", "defuser", "expert", "condition", "rules", "ablation")
_FILTERS = (*_SETUP, "setup_id", "modules", "outcome", "loss_reason")
_SEARCHED = (*_FILTERS, "game_id", "seed")
_COSTS = ("cost_usd", "abandoned_cost_usd")
_COLUMNS = tuple(dict.fromkeys((*_SEARCHED, *_COSTS, *MEASURED, "suite_revision", "clock", "attempt", "privileged")))
_SORTS = {"highest": -1, "lowest": 1}
_ORDER = ("suite", "defuser", "expert", "setup_id", "modules", "seed", "attempt", "game_id")
_NO_OUTCOME = ("running", "paused", "failed")


class GameList:
    """Follows a run folder, and reads a file again only if it has changed."""

    def __init__(self, archive: Archive) -> None:
        self.archive, self._folder = archive, archive.folder
        self._files: dict[str, Path] = {}
        self._rows: dict[Path, Row | None] = {}  # None for a damaged file
        self._changing: dict[Path, object] = {}
        """The versions of journals and damaged files. The one read longest ago is first, so that each gets its turn."""
        self._sorted: list[Row] = []
        self._choices, self._measures = _choices_among([]), Measures(self._folder)
        self._is_running, self._activity, self._playing = False, Activity(), set[str]()
        self._in_table = self._take_from_table()

    def _refresh(self) -> None:
        """Read new games, but only for a moment, so that the page answers while a large run is still being read."""
        self._is_running, self._activity = self._folder.is_being_written, read_activity(self._folder)
        playing = set(self._activity.playing if self._is_running else ())
        self._files = self.archive.files()
        self._measures.refresh()
        began = monotonic()
        rows = {path: self._rows[path] for path in self._files.values() if path in self._rows}
        unread = [path for path in self._files.values() if path not in rows]
        self._changing = {path: version for path, version in self._changing.items() if path in rows}
        for path in [*unread, *self._changing]:
            if monotonic() - began > _READING_S:
                break
            with suppress(FileNotFoundError):  # a run in progress has just finished this game
                rows[path] = self._row_of(path)
        if (rows, playing) != (self._rows, self._playing) or not self._sorted:
            self._rows, self._playing = rows, playing
            whole = [self._as_it_stands(row) for row in rows.values() if row]
            self._sorted = sorted(whole, key=_place)
            self._choices = _choices_among(self._games)

    def path_of(self, start: str) -> Path:
        """Give the file of the game or fork that has this id, or whose id begins so."""
        path = self._files.get(start)
        return path if path and path.exists() else self.archive.path_of(start)

    def page(self, wanted: Mapping[str, str]) -> Row:
        """Give how the run stands, the filters' choices, and one page of the games that fit the filters."""
        self._refresh()
        found = self._fitting(wanted)
        pages, asked = max(1, math.ceil(len(found) / _PAGE_SIZE)), wanted.get("page", "1")
        number = int(asked) if asked.isdecimal() and len(asked) < 10 and 1 <= int(asked) <= pages else None
        return {
            "name": self._folder.name if self._folder.remote else self._folder.path.resolve().name,
            "run": self._standing(),
            "games": found[(number - 1) * _PAGE_SIZE : number * _PAGE_SIZE] if number else [],
            "page": number,
            "pages": pages,
            "found": len(found),
            "total": len(self._games),
            "unread": len(self._files) - len(self._rows),
            "damaged": len(self._rows) - len(self._sorted),
            "choices": self._choices,
            "measures": self._measures.names,
        }

    def entry(self, game: Row, wanted: Mapping[str, str]) -> Row:
        """Give, for a row of the games table, how it stands, its scores, its forks, and its neighbours in the list."""
        self._refresh()
        ids = [None, *(row["game_id"] for row in self._fitting(wanted)), None]
        game_id = game["game_id"]
        place = ids.index(game_id) if game_id in ids else None
        return {
            "outcome": self._as_it_stands(game | {"outcome": _outcome(game)})["outcome"],
            "scores": self._measures.scores_of(game_id),
            "measured": self._values(wanted).get(game_id),
            "forks": [row for row in self._sorted if row["parent_id"] == game_id],
            "before": ids[place - 1] if place else None,
            "after": ids[place + 1] if place else None,
        }

    @property
    def _games(self) -> list[Row]:
        return [row for row in self._sorted if row["parent_id"] is None]

    def _fitting(self, wanted: Mapping[str, str]) -> list[Row]:
        if others := wanted.keys() - {*_FILTERS, "search", "page", "measure", "sort"}:
            raise InputError(unknown("filter", min(others), (*_FILTERS, "search")))
        if (sort := wanted.get("sort")) and sort not in _SORTS:
            raise InputError(unknown("sort", sort, _SORTS))
        found = [row for row in self._games if _fits(row, wanted)]
        if values := self._values(wanted):
            found = [row | values[row["game_id"]] for row in found]
            if sort:  # games with no value come last, either way
                found.sort(key=lambda row: math.inf if row["value"] is None else _SORTS[sort] * row["value"])
        return found

    def _values(self, wanted: Mapping[str, str]) -> dict[str, Row]:
        return self._measures.values(wanted["measure"], self._sorted) if wanted.get("measure") else {}

    def _standing(self) -> Row:
        """Count the games of the latest plan, and add what the run has spent and is doing."""
        record, activity, games = self.archive.record, self._activity, self._games
        planned = {game_id for each in record.plan for game_id in each.game_ids}
        # A game may be in play before it has a file, and finished before its file has been read.
        states = dict.fromkeys(self._playing, "running")
        states |= {key: "unread" for key, path in self._files.items() if path not in self._rows}
        states |= {key: "damaged" for key, path in self._files.items() if not self._rows.get(path, True)}
        states |= dict.fromkeys(self._in_table, "finished")  # as `run` counts them
        states |= {row["game_id"]: row["outcome"] if row["outcome"] in _NO_OUTCOME else "finished" for row in games}
        stored = sum(row[key] or 0 for row in games for key in _COSTS)
        # While a run goes on, the folder's own total also has the most that the calls in flight may cost.
        noted = activity.spent_usd if self._is_running else None
        return {
            "is_running": self._is_running,
            "planned": len(planned),
            "counts": Counter(states.get(game_id, "not_begun") for game_id in planned),
            "earlier": sum(row["game_id"] not in planned for row in games),
            "spent_usd": max(stored, noted_spending(self._folder) if noted is None else noted),
            "unpriced": sum(None in (row[key] for key in _COSTS) for row in self._sorted),
            "budget_usd": record.manifest.get("budget_usd"),
            "stopped": activity.stopped,
            **(activity.model_dump(include={"endpoints", "replicas", "seconds_left"}) if self._is_running else {}),
        }

    def _as_it_stands(self, row: Row) -> Row:
        is_running = row["game_id"] in self._playing and row["outcome"] in _NO_OUTCOME
        return row | {"outcome": "running"} if is_running else row

    def _row_of(self, path: Path) -> Row | None:
        version = version_of(path)
        if self._changing.pop(path, None) == version:
            row = self._rows[path]
        else:
            try:
                row = _row(self.archive.read(path))
            except InputError:
                path.stat()  # raises if it is gone, and so not damaged
                row = None
        if row is None or path.suffix == JOURNAL_SUFFIX:
            self._changing[path] = version
        return row

    def _take_from_table(self) -> set[str]:
        """Take rows from the games table, which is far quicker than reading each game, and give its games' ids."""
        files = self._folder.files(finished=True)
        ids = set[str]()
        with suppress(OSError, pl.exceptions.PolarsError):
            table = pl.scan_parquet(self._folder.path / "games.parquet", glob=False, hive_partitioning=False)
            finished = table.filter(status="finished")
            ids = set(finished.select("game_id").collect().to_series())
            # An earlier release's table may lack columns or hold old loss reasons. The games' own files then give them.
            rows = finished.remove(HAS_OLD_DIAGNOSIS).select(_COLUMNS).collect().to_dicts()
            self._rows = {files[row["game_id"]]: row | {"parent_id": None} for row in rows if row["game_id"] in files}
        return ids


def _row(game: StoredGame) -> Row:
    """Give a game's or a fork's row in the list."""
    row = game_row(game)
    row.setdefault("cost_usd", 0)  # a failed game of format 1 has only an abandoned cost
    listed = {key: row.get(key) for key in _COLUMNS} | {"outcome": _outcome(row), "parent_id": None}
    if isinstance(game, StoredFork):
        listed |= {"parent_id": game.parent_id, "from_step": game.from_step}
    return listed


def _outcome(row: Row) -> str:
    """Say how a row of the games table stands. A game's file cannot say that it is running."""
    return row.get("outcome") or ("failed" if row["status"] == "error" else "paused")


def _place(row: Row) -> list[object]:
    """Order the list. Games in play come first."""
    return [row["outcome"] != "running", *((row[key] is None, row[key]) for key in _ORDER)]


def _choices_among(games: list[Row]) -> dict[str, list[tuple[str, str]]]:
    """Give each filter's values, with their labels."""
    choices = {key: {value: value for row in games for value in _values(row, key)} for key in _FILTERS}
    choices["setup_id"] = {row["setup_id"]: _setup_label(row) for row in games}
    return {key: sorted(labels.items(), key=lambda choice: choice[1]) for key, labels in choices.items()}


def _setup_label(row: Row) -> str:
    players = " and ".join(filter(None, (row["defuser"], row["expert"])))
    terms = [row["condition"], row["rules"], row["ablation"], f"{row['suite']}@{row['suite_revision']}"]
    return f"{players}, {', '.join(filter(None, terms))}, {row['clock']} clock [{row['setup_id'][:6]}]"


def _values(row: Row, key: str) -> list[str]:
    if (value := row[key]) is None:
        return []
    return value if isinstance(value, list) else [str(value)]


def _fits(row: Row, wanted: Mapping[str, str]) -> bool:
    if not all(wanted[key] in _values(row, key) for key in _FILTERS if wanted.get(key)):
        return False
    words = wanted.get("search", "").casefold().split()
    if words:
        row = row | {"suite": f"{row['suite']}@{row['suite_revision']}"}
    return all(any(_is_found(word, key, value) for key in _SEARCHED for value in _values(row, key)) for word in words)


def _is_found(word: str, key: str, value: str) -> bool:
    """Whether a search word finds a value. An id is found only by six or more of its first characters."""
    if key.endswith("_id"):
        return len(word) >= 6 and value.startswith(word)
    return word == value if key == "seed" else word in value.casefold()
