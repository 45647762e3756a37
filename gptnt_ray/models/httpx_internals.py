"""Every private name of httpx that we use. A test fails when one of them changes.

They let no request wait for a connection, so that only the stated limits hold calls back, and say which proxy it takes.
"""

import copy
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import httpx2
from pydantic_ai.models import create_async_httpx2_client

_CALLS_PER_POOL = 8
_TLS_WRITE_BYTES = 2**16
_DEFAULT_LIMITS = ((100, 20), (1000, 100))
"""Connections, and idle ones. These are httpx's, and those of the SDKs and pydantic-ai."""
_LIBRARIES = ("httpx2", "openai", "pydantic_ai", "gptnt_ray")


def http_client(provider: object = None, timeout: float | None = None, connect: float = 5) -> Any:
    """Make the client that takes the place of GPTNT's retrying one. ModelClient has the retries and the deadline."""
    client = create_async_httpx2_client(timeout=httpx2.Timeout(timeout, connect=connect))
    lift_default_limit(client)
    return client


def direct_client() -> Any:
    """Make a client that takes no proxy, whatever the environment says."""
    return create_async_httpx2_client(transport=httpx2.AsyncHTTPTransport(trust_env=False))


def proxy_for(client: httpx2.AsyncClient, url: str) -> str | None:
    """Give the host and port of the proxy through which a client reaches an address, if it takes one."""
    transport: Any = client._transport_for_url(httpx2.URL(url))
    transport = transport._pattern if isinstance(transport, _Pools) else transport
    proxy = getattr(getattr(transport, "_pool", None), "_proxy_url", None)
    return f"{proxy.host.decode()}:{proxy.origin.port}" if proxy else None


def lift_default_limit(client: httpx2.AsyncClient) -> None:
    """Let a client open any number of connections, unless its user has stated a limit."""

    def lifted(transport: Any) -> Any:
        is_stock = type(transport) is httpx2.AsyncHTTPTransport
        return _Pools(transport) if is_stock and not _has_stated_limit(transport._pool) else transport

    if not isinstance(client._transport, _Pools):
        client._transport = lifted(client._transport)
        client._mounts = {pattern: lifted(proxy) for pattern, proxy in client._mounts.items()}


def runs_user_code(client: object) -> bool:
    """Say whether a client shows its requests to a user's hook, auth, transport or subclass."""
    if not isinstance(client, httpx2.AsyncClient) or client.auth is not None:
        return True
    hooks = (hook for hooks in client.event_hooks.values() for hook in hooks)
    parts = filter(None, (client, client._transport, *client._mounts.values(), *hooks))
    return any(getattr(part, "__module__", "").partition(".")[0] not in _LIBRARIES for part in parts)


def _has_stated_limit(pool: Any) -> bool:
    limits = pool._max_connections, pool._max_keepalive_connections
    return pool._max_connections < sys.maxsize and limits not in _DEFAULT_LIMITS


@dataclass
class _Pool:
    transport: httpx2.AsyncHTTPTransport
    calls: int = 0


class _Sliced(httpx2.AsyncByteStream):
    """A body in small writes. A TLS connection keeps a buffer as large as its largest, which would be the manual."""

    def __init__(self, body: httpx2.AsyncByteStream) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for piece in self._body:
            for start in range(0, len(piece), _TLS_WRITE_BYTES):
                yield piece[start : start + _TLS_WRITE_BYTES]


class _Pools(httpx2.AsyncBaseTransport):
    """As many small pools as are needed. One large pool looks over all its connections twice for each request."""

    def __init__(self, pattern: httpx2.AsyncHTTPTransport) -> None:
        self._pattern = pattern
        self._pools: list[_Pool] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.url.scheme == "https" and isinstance(request.stream, httpx2.AsyncByteStream):
            body, url, extensions = _Sliced(request.stream), request.url, request.extensions
            request = httpx2.Request(request.method, url, headers=request.headers, stream=body, extensions=extensions)
        pool = next((pool for pool in self._pools if pool.calls < _CALLS_PER_POOL), None) or self._add_pool()
        pool.calls += 1
        try:
            return await pool.transport.handle_async_request(request)
        finally:
            pool.calls -= 1

    async def aclose(self) -> None:
        for transport in (self._pattern, *(pool.transport for pool in self._pools)):
            await transport.aclose()

    def _add_pool(self) -> _Pool:
        """Add a pool by copying the first, which keeps the proxy and saves loading the certificates again."""
        transport = copy.copy(self._pattern)
        transport._pool = copy.copy(transport._pool)
        vars(transport._pool).update(_connections=[], _requests=[], _max_connections=sys.maxsize)
        self._pools.append(_Pool(transport))
        return self._pools[-1]
