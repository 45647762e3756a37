"""The viewer's server. It only reads the run folder."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gptnt_ray.config.errors import InputError
from gptnt_ray.results.folder import Archive, RunFolder
from gptnt_ray.results.game_files import version_of
from gptnt_ray.viewer.game_list import GameList
from gptnt_ray.viewer.game_view import GameView

T = TypeVar("T")
_GAMES_KEPT = 16
_NEVER_CHANGES = {"Cache-Control": "private, max-age=86400, immutable"}


def viewer_app(directory: Path) -> Starlette:
    """Build the viewer's web app for a run folder, or for a place where one may yet be made."""
    viewer = _Viewer(RunFolder(directory))
    step = "/api/games/{id}/{role}/{step:int}"
    routes = [
        Route("/api/games", viewer.games),
        Route("/api/games/{id}", viewer.game),
        Route("/api/games/{id}/end", viewer.moments),
        Route("/api/games/{id}/pictures/{name}", viewer.picture),
        Route(step, viewer.moments),
        Route(f"{step}/request", viewer.request),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
    ]
    return Starlette(routes=routes, exception_handlers={InputError: _not_found})


def _not_found(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 404)


class _Viewer:
    """The routes' handlers. They run on the event loop, and so share their state with no lock."""

    def __init__(self, folder: RunFolder) -> None:
        if folder.exists or folder.inner_runs or folder.path.is_file():
            folder.record()  # raises, and says what is wrong
        self._folder = folder
        self._views: dict[Path, GameView] = {}  # the least recently used comes first
        self._listed: tuple[object, GameList] | None = None
        self._reading_blocks = asyncio.Lock()

    async def games(self, request: Request) -> Response:
        """Answer with how the run stands, and one page of its games."""
        if not self._folder.exists:
            return JSONResponse({"name": self._folder.name})
        return JSONResponse(self._list.page(request.query_params))

    async def game(self, request: Request) -> Response:
        """Answer with a game and its steps. A page that follows one gives the `version` whose steps it has."""
        wanted = dict(request.query_params)
        view = await self._view(request)
        steps = {} if wanted.pop("version", None) == view.version else view.steps()
        summary = view.summary()
        return JSONResponse(summary | steps | self._list.entry(summary, wanted))

    async def moments(self, request: Request) -> Response:
        """Answer with how the bomb stood at a step, or at the end."""
        view, path = await self._view(request), request.path_params
        moments = view.moments_of(path["role"], path["step"]) if "step" in path else view.last_moment()
        return JSONResponse(moments)

    async def request(self, request: Request) -> Response:
        """Answer with the messages that a model was sent at a step."""
        view, path = await self._view(request), request.path_params
        return JSONResponse(await self._from_blocks(lambda: view.calls.messages(path["role"], path["step"])))

    async def picture(self, request: Request) -> Response:
        """Answer with a picture, which is named by its content."""
        view = await self._view(request)
        png = await self._from_blocks(lambda: view.picture(request.path_params["name"]))
        return Response(png, media_type="image/png", headers=_NEVER_CHANGES)

    @property
    def _list(self) -> GameList:
        """The list, begun anew whenever a run begins or ends. A folder that is made again has the same ids."""
        version = self._folder.record_version, version_of(self._folder.path / "games.parquet")
        if self._listed is None or self._listed[0] != version:
            self._listed = version, GameList(Archive(self._folder.path))
        return self._listed[1]

    async def _view(self, request: Request) -> GameView:
        """Give the game that a request names. It is read again if its file or `run.json` has changed."""
        archive, path = self._list.archive, self._list.path_of(request.path_params["id"])
        version = str((version_of(path), self._folder.record_version))
        view = self._views.pop(path, None)
        if view is None or view.version != version:
            view = await GameView.of(archive.read(path), archive, version)
        self._views[path] = view
        if len(self._views) > _GAMES_KEPT:
            del self._views[next(iter(self._views))]
        return view

    async def _from_blocks(self, read: Callable[[], T]) -> T:
        """Read in a thread, since the blocks of a run in object storage may first have to be fetched."""
        async with self._reading_blocks:
            try:
                return await asyncio.to_thread(read)
            except OSError as error:
                raise InputError(f"the run's pictures and prompts cannot be read: {error.strerror}") from None
