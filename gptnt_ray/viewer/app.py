"""The viewer's server. It only reads the run folder, and draws frames by replay."""

import base64
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gptnt_ray.config.errors import InputError
from gptnt_ray.results.archive import Archive
from gptnt_ray.results.diagnosis import LOSS_REASONS
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.replay import Replay, redrawing_caveat, replay
from gptnt_ray.results.rows import game_row
from gptnt_ray.simulator.observing import observation
from gptnt_ray.viewer.game_list import GameList, list_row

_PAGE_SIZE = 100
_REPLAYS_KEPT = 16


def viewer_app(directory: Path) -> Starlette:
    """Build the viewer's web app for a run folder."""
    viewer = _Viewer(Archive(directory))
    routes = [
        Route("/api/games", viewer.games),
        Route("/api/games/{id}", viewer.game),
        Route("/api/games/{id}/frames/{turn:int}", viewer.frames),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
    ]
    return Starlette(routes=routes, exception_handlers={InputError: _not_found})


def _not_found(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 404)


class _Viewer:
    """The viewer's request handlers. They run on the event loop, one at a time, so nothing here needs a lock."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._list = GameList(archive)
        self._replays: dict[str, Replay] = {}

    async def games(self, request: Request) -> Response:
        self._list.refresh()
        number = request.query_params.get("page", "")
        start = _PAGE_SIZE * max(0, int(number) - 1) if number.isdecimal() else 0
        page = self._list.page(request.query_params, start, _PAGE_SIZE)
        folder = self._archive.folder
        run = {"name": folder.path.resolve().name, "is_running": folder.is_being_written}
        return JSONResponse({**page, **run, "start": start, "size": _PAGE_SIZE})

    async def game(self, request: Request) -> Response:
        self._list.refresh()
        game = self._read(request.path_params["id"])
        play, row = game.plays[-1], game_row(game)
        try:
            self._replays.pop(game.game_id, None)  # a failed game may have been played again
            mismatch = (await self._replay(game.game_id)).mismatch
            caveat = f"No frames from where the replay differs, at {mismatch}" if mismatch else None
        except InputError as error:
            caveat = f"No frames: {error}"
        before, after = self._list.neighbours(game.game_id, request.query_params)
        return JSONResponse(
            {
                **row,
                **list_row(game),
                "started_at": str(play.started_at or ""),
                "loss_meaning": LOSS_REASONS.get(row.get("loss_reason") or ""),
                **play.model_dump(mode="json", include={"steps", "final_state"}),
                "caveat": caveat or redrawing_caveat(game, self._archive.folder.record()),
                "forks": self._list.forks_of(game.game_id),
                "before": before,
                "after": after,
            }
        )

    async def frames(self, request: Request) -> Response:
        """Return the frames that the Defuser was sent at a turn. One past the last turn is the end of the game."""
        replayed = await self._replay(request.path_params["id"])
        turn = request.path_params["turn"]
        if not 1 <= turn <= len(replayed.films):
            raise InputError(f"there is no frame for turn {turn}.")
        frames = observation(replayed.films[turn - 1], replayed.sight).frames
        return JSONResponse([f"data:image/png;base64,{base64.b64encode(frame).decode()}" for frame in frames])

    def _read(self, game_id: str) -> StoredGame:
        path = self._list.files.get(game_id)
        return self._archive.read(path) if path else self._archive.find(game_id)

    async def _replay(self, game_id: str) -> Replay:
        replayed = self._replays.pop(game_id, None) or await replay(self._read(game_id), self._archive.record)
        self._replays = dict([*self._replays.items(), (game_id, replayed)][-_REPLAYS_KEPT:])
        return replayed
