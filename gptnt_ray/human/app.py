"""The server of a person's page."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gptnt_ray.human.command import HumanCommand, RefusedError
from gptnt_ray.human.player import HumanPlayer
from gptnt_ray.rules.manual.manual import PrintedPage


def person_app(person: HumanPlayer) -> Starlette:
    """Build the web app through which a person plays their games."""

    def pages(request: Request) -> Sequence[PrintedPage]:
        return person.in_game(request.path_params["game"]).manual

    async def changes(request: Request) -> Response:
        events = (f"data: {json.dumps(shown)}\n\n" async for shown in person.changes())
        return StreamingResponse(events, media_type="text/event-stream")

    async def start(request: Request) -> Response:
        person.in_game(request.path_params["game"]).start()
        return Response(status_code=204)

    async def command(request: Request) -> Response:
        given = HumanCommand.model_validate_json(await request.body())
        person.in_game(request.path_params["game"]).take(given)
        return Response(status_code=204)

    async def manual(request: Request) -> Response:
        return JSONResponse([page.text for page in pages(request)])

    async def picture(request: Request) -> Response:
        printed = pages(request)
        index = request.path_params["page"]
        return Response(printed[index].png, media_type="image/png") if index < len(printed) else Response(None, 404)

    routes = [
        Route("/api/changes", changes),
        Route("/api/games/{game:int}/start", start, methods=["POST"]),
        Route("/api/games/{game:int}/command", command, methods=["POST"]),
        Route("/api/games/{game:int}/manual", manual),
        Route("/api/games/{game:int}/manual/{page:int}", picture),
        Mount("/viewer", StaticFiles(packages=[("gptnt_ray.viewer", "page")])),  # shared style and text helpers
        Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
    ]
    return Starlette(routes=routes, exception_handlers={RefusedError: _refused, ValidationError: _refused})


def _refused(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 409 if isinstance(error, RefusedError) else 400)
