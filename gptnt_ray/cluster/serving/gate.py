"""Middleware that makes vLLM want its key on every route. By itself it leaves `/invocations` and others open.

A copy of this file runs in the engine's own Python, so it uses nothing but the standard library.
"""

import hmac
import os
from typing import Any

_OPEN = ("/health", "/metrics")  # they run no model, and hold only counts


class Gate:
    """An ASGI app that passes on only the requests that have the replica's key."""

    def __init__(self, app: Any) -> None:
        self._app, self._wanted = app, f"Bearer {os.environ['VLLM_API_KEY']}".encode()

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        given = dict(scope.get("headers", ())).get(b"authorization", b"")
        if scope["type"] == "lifespan" or scope["path"] in _OPEN or hmac.compare_digest(given, self._wanted):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body", "body": b"This replica needs its key."})
