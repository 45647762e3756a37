"""A server that only this machine's programs, and its own pages, can use.

Binding to loopback is not enough: any page that the user has open can send it requests, or point a name
of its own at 127.0.0.1 and read the answers. The machine may also have other users, so a page needs a token.
"""

import errno
import re
import secrets
import socket

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)  # a tunnel may change the port
_PAGE_FILE = re.compile(r"/|(?!/api/).*\.(js|css)")  # they are the same for everyone, and hold no data
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data: blob:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_NO_TOKEN = "This page needs its token. Open the whole address that gptnt-ray printed. It is new at each start."


class PageServer:
    """Serves a page's data to whoever has opened its `address`, which holds a token.

    The page keeps the token and sends it with each request. A cookie would go to every port of localhost.
    """

    def __init__(self, app: ASGIApp, port: int = 0) -> None:
        """Open the port, or raise OSError."""
        self._app, self._token = app, secrets.token_hex(24)
        self.listeners = _listen_as_localhost(port)
        self.server = server_for(self._answer)
        self.address = f"http://localhost:{self.listeners[0].getsockname()[1]}/?token={self._token}"

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        given = request.query_params.get("token", request.headers.get("x-token"))
        if given is None:
            is_allowed = bool(_PAGE_FILE.fullmatch(scope["path"]))
        else:  # the page's own files too, so that an old address does not replace the token that a browser has
            is_allowed = secrets.compare_digest(given.encode(), self._token.encode())
        await (self._app if is_allowed else PlainTextResponse(_NO_TOKEN, 401))(scope, receive, send)


def _listen_as_localhost(port: int) -> list[socket.socket]:
    """Listen at both addresses of localhost. A browser tries ::1 first, whoever listens there."""
    first = listen(port)
    try:
        return [first, socket.create_server(("::1", first.getsockname()[1]), family=socket.AF_INET6)]
    except OSError as error:
        if error.errno != errno.EADDRINUSE:  # the machine has no IPv6
            return [first]
        first.close()
        if port:
            raise
        return _listen_as_localhost(port)


def listen(port: int) -> socket.socket:
    """Open a listening socket on loopback, or raise OSError. Port 0 takes any that is free."""
    return socket.create_server(("127.0.0.1", port))


def server_for(app: ASGIApp) -> uvicorn.Server:
    """Build a server for `app` that refuses other host names and other sites' pages."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await (_refusal(scope) or app)(scope, receive, send_with_headers)

    config = uvicorn.Config(guarded, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=1)
    return uvicorn.Server(config)


def _refusal(scope: Scope) -> Response | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if not _OWN_HOST.fullmatch(host):
        return PlainTextResponse("This server answers only as localhost.", 400)
    # A browser sends no Origin with a picture or a link, but it does say where they come from.
    is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    is_link_to_the_page = (scope["method"], scope["path"], headers.get("sec-fetch-dest")) == ("GET", "/", "document")
    if headers.get("origin", f"http://{host}") != f"http://{host}" or (is_foreign and not is_link_to_the_page):
        return PlainTextResponse("This server is closed to other sites' pages.", 403)
    return None
