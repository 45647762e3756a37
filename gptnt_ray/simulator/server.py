"""The simulator behind the mod's HTTP API."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gptnt_ray.ktane.wire import STAND_IN_HEADER
from gptnt_ray.simulator.mod_api import ModApi
from gptnt_ray.simulator.simulator import SIMULATOR_VERSION


def mod_app(api: ModApi) -> Starlette:
    async def respond(request: Request) -> Response:
        body, status, media_type = await api.answer(request.url.path, request.query_params)
        return Response(body, status, {STAND_IN_HEADER: str(SIMULATOR_VERSION)}, media_type)

    return Starlette(routes=[Route("/{path:path}", respond)])
