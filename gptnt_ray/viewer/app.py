"""The viewer's server. It only reads the run folder, and draws frames by replay."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import Any

import polars as pl
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gptnt_ray.config.errors import InputError
from gptnt_ray.results.diagnosis import LOSS_REASONS
from gptnt_ray.results.folder import Archive
from gptnt_ray.results.journals import JOURNAL_SUFFIX
from gptnt_ray.results.records import StoredFork, StoredGame
from gptnt_ray.results.replay import Replay, redrawing_caveat, replay
from gptnt_ray.results.rows import game_row
from gptnt_ray.simulator.pictures import observation

_PAGE_SIZE = 100
_REPLAYS_KEPT = 16
_Row = dict[str, Any]
_FILTERS = ("suite", "defuser", "expert", "condition", "setup_id", "modules", "outcome", "loss_reason")
_COLUMNS = (*_FILTERS, "game_id", "suite_revision", "seed", "attempt", "strikes", "turns", "privileged")
_ORDER = ("suite", "defuser", "expert", "setup_id", "modules", "seed", "attempt", "game_id")
_SEARCHED = ("game_id", "suite", "defuser", "expert", "modules", "seed")
_READING_S = 0.5


def viewer_app(directory: Path) -> Starlette:
    """Build the viewer's web app for a run folder. Its handlers all run on the event loop, so they need no lock."""
    archive = Archive(directory)
    game_list = _GameList(archive)
    replays: dict[str, Replay] = {}  # the least recently used comes first

    async def replay_of(game_id: str) -> Replay:
        replayed = replays.pop(game_id, None) or await replay(game_list.read(game_id), archive.record)
        replays[game_id] = replayed
        if len(replays) > _REPLAYS_KEPT:
            del replays[next(iter(replays))]
        return replayed

    async def games(request: Request) -> Response:
        game_list.refresh()
        number = request.query_params.get("page", "")
        start = _PAGE_SIZE * max(0, int(number) - 1) if number.isdecimal() else 0
        return JSONResponse(game_list.page(request.query_params, start))

    async def one_game(request: Request) -> Response:
        game_list.refresh()
        game = game_list.read(request.path_params["id"])
        result, row = game.plays[-1], game_row(game)
        try:
            replays.pop(game.game_id, None)  # a failed game may have been played again
            mismatch = (await replay_of(game.game_id)).mismatch
            caveat = f"No frames from where the replay differs, at {mismatch}" if mismatch else None
        except InputError as error:
            caveat = f"No frames: {error}"
        details = {
            "started_at": str(result.started_at or ""),
            "loss_meaning": LOSS_REASONS.get(row.get("loss_reason") or ""),
            **result.model_dump(mode="json", include={"steps", "final_state"}),
            "caveat": caveat or redrawing_caveat(game, archive.folder.record()),
        }
        return JSONResponse(row | _list_row(game) | details | game_list.links(game.game_id, request.query_params))

    async def frames(request: Request) -> Response:
        """Return the frames that the Defuser was sent at a turn. One past the last turn is the end of the game."""
        replayed = await replay_of(request.path_params["id"])
        turn = request.path_params["turn"]
        if not 1 <= turn <= len(replayed.films):
            raise InputError(f"there is no frame for turn {turn}.")
        pictures = observation(replayed.films[turn - 1], replayed.observation).frames
        return JSONResponse([f"data:image/png;base64,{base64.b64encode(each).decode()}" for each in pictures])

    routes = [
        Route("/api/games", games),
        Route("/api/games/{id}", one_game),
        Route("/api/games/{id}/frames/{turn:int}", frames),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
    ]
    return Starlette(routes=routes, exception_handlers={InputError: _not_found})


def _not_found(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 404)


class _GameList:
    """The viewer's list of games. It follows a run in progress, and reads a file again only if it has grown."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._rows: dict[Path, _Row | None] = {}  # None for a damaged file
        self._journal_sizes: dict[Path, int] = {}  # when they were read
        self._sorted: list[_Row] = []
        self._choices: dict[str, list[str]] = {}
        self._files: dict[str, Path] = {}
        self._take_from_table()

    def refresh(self) -> None:
        """Read new games, but only for a moment, so that the page answers while a large run is still being read."""
        self._files = self._archive.files()
        began = monotonic()
        rows = {path: self._rows[path] for path in self._files.values() if path in self._rows}
        unread = [path for path in self._files.values() if path not in rows]
        for path in chain(unread, [path for path in rows if path.suffix == JOURNAL_SUFFIX]):
            if monotonic() - began > _READING_S:
                break
            with suppress(FileNotFoundError):  # a run in progress has just finished this game
                rows[path] = self._row_of(path)
        if rows != self._rows or not self._choices:
            self._rows = rows
            whole = [row for row in rows.values() if row]
            self._sorted = sorted(whole, key=lambda row: [(row[key] is None, row[key]) for key in _ORDER])
            games = [row for row in whole if row["parent_id"] is None]
            self._choices = {key: sorted({value for row in games for value in _values(row, key)}) for key in _FILTERS}

    def read(self, game_id: str) -> StoredGame:
        """Read the game or fork that has this id, or whose id begins so."""
        path = self._files.get(game_id)
        return self._archive.read(path) if path and path.exists() else self._archive.find(game_id)

    def page(self, wanted: Mapping[str, str], start: int) -> _Row:
        """Return one page of the games that fit the filters, with the counts and the filters' choices."""
        games = [row for row in self._sorted if row["parent_id"] is None]
        found = [row for row in games if _fits(row, wanted)]
        return {
            "games": found[start : start + _PAGE_SIZE],
            "found": len(found),
            "total": len(games),
            "unread": len(self._files) - len(self._rows),
            "damaged": len(self._rows) - len(self._sorted),
            "choices": self._choices,
            "name": self._archive.folder.path.resolve().name,
            "is_running": self._archive.folder.is_being_written,
            "start": start,
            "size": _PAGE_SIZE,
        }

    def links(self, game_id: str, wanted: Mapping[str, str]) -> _Row:
        """Return a game's forks, and the ids of the games before and after it in the filtered list."""
        forks = [row for row in self._sorted if row["parent_id"] == game_id]
        ids = [None, *(r["game_id"] for r in self._sorted if r["parent_id"] is None and _fits(r, wanted)), None]
        before, after = (ids[ids.index(game_id) - 1], ids[ids.index(game_id) + 1]) if game_id in ids else (None, None)
        return {"forks": forks, "before": before, "after": after}

    def _row_of(self, path: Path) -> _Row | None:
        if path.suffix == JOURNAL_SUFFIX:
            size = path.stat().st_size
            if self._journal_sizes.get(path) == size and path in self._rows:
                return self._rows[path]
            self._journal_sizes[path] = size
        try:
            return _list_row(self._archive.read(path))
        except InputError:
            path.stat()  # raises if it is gone, and so not damaged
            return None

    def _take_from_table(self) -> None:
        """Take rows from the games table, which is far quicker than reading each game. `refresh` reads the rest."""
        files = self._archive.folder.files(finished=True)
        with suppress(OSError, pl.exceptions.PolarsError):
            table = pl.scan_parquet(self._archive.folder.path / "games.parquet", glob=False, hive_partitioning=False)
            for row in table.filter(status="finished").select(_COLUMNS).collect().iter_rows(named=True):
                if row["game_id"] in files:
                    self._rows[files[row["game_id"]]] = {**row, "parent_id": None}


def _list_row(game: StoredGame) -> _Row:
    """Return a game's or a fork's row in the list."""
    row = game_row(game)
    listed = {key: row.get(key) for key in _COLUMNS} | {"outcome": row.get("outcome", row["status"]), "parent_id": None}
    if isinstance(game, StoredFork):
        listed |= {"parent_id": game.parent_id, "from_step": game.from_step}
    return listed


def _values(row: _Row, key: str) -> list[str]:
    if (value := row[key]) is None:
        return []
    return value if isinstance(value, list) else [str(value)]


def _fits(row: _Row, wanted: Mapping[str, str]) -> bool:
    if not all(wanted[key] in _values(row, key) for key in _FILTERS if wanted.get(key)):
        return False
    words = wanted.get("search", "").casefold().split()
    return all(any(_is_found(word, key, value) for key in _SEARCHED for value in _values(row, key)) for word in words)


def _is_found(word: str, key: str, value: str) -> bool:
    """Whether a search word finds a value. An id is found only by six or more of its first characters."""
    if key == "game_id":
        return len(word) >= 6 and value.startswith(word)
    return word == value if key == "seed" else word in value.casefold()
