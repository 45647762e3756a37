"""The simulator behind the mod's HTTP API, on loopback."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gptnt_ray.ktane.wire import STAND_IN_HEADER
from gptnt_ray.project.errors import InputError
from gptnt_ray.simulator.mod_api import ModApi
from gptnt_ray.simulator.simulator import SIMULATOR_VERSION


def server_for(api: ModApi) -> uvicorn.Server:
    async def respond(request: Request) -> Response:
        body, status, media_type = await api.answer(request.url.path, request.query_params)
        return Response(body, status, {STAND_IN_HEADER: str(SIMULATOR_VERSION)}, media_type)

    own_names = Middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1"])
    app = Starlette(routes=[Route("/{path:path}", respond)], middleware=[own_names])
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=1))


def serve(api: ModApi, port: int, announce: Callable[[int], None]) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"port {port} cannot be used: {error.strerror}") from None
    announce(listener.getsockname()[1])
    server_for(api).run([listener])
