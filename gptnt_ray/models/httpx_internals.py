"""Every private name of httpx that we use. A test fails when one of them changes.

They let no request wait for a connection, so that only the stated limits hold calls back.
"""

import copy
import sys
from dataclasses import dataclass
from typing import Any

import httpx2
from pydantic_ai.models import create_async_httpx2_client

from gptnt_ray.models.openai_internals import sdk_http_client
from gptnt_ray.models.pydantic_ai_internals import refreshed_http_client
from gptnt_ray.models.wire_time import time_requests

_CALLS_PER_POOL = 8


def http_client(provider: object = None, timeout: float = 120, connect: float = 5) -> Any:
    """Make the client that takes the place of GPTNT's retrying one. It does not retry, since ModelClient does."""
    return _widened(create_async_httpx2_client(timeout=httpx2.Timeout(timeout, connect=connect)))


def prepare_http_clients(model: object) -> None:
    """Let a model's client open any number of connections, and time its requests. It is called before each one."""
    for inner in getattr(model, "models", ()):  # a fallback's
        prepare_http_clients(inner)
    own_client = refreshed_http_client(model)
    for client in (own_client, sdk_http_client(getattr(getattr(model, "provider", None), "client", None))):
        if isinstance(client, httpx2.AsyncClient):
            time_requests(_widened(client))


def _widened(client: httpx2.AsyncClient) -> httpx2.AsyncClient:
    def widened(transport: Any) -> Any:
        return _Pools(transport) if type(transport) is httpx2.AsyncHTTPTransport else transport

    if not isinstance(client._transport, _Pools):
        client._transport = widened(client._transport)
        client._mounts = {pattern: widened(proxy) for pattern, proxy in client._mounts.items()}
    return client


@dataclass
class _Pool:
    transport: httpx2.AsyncHTTPTransport
    calls: int = 0


class _Pools(httpx2.AsyncBaseTransport):
    """As many small pools as are needed. One large pool looks over all its connections twice for each request."""

    def __init__(self, pattern: httpx2.AsyncHTTPTransport) -> None:
        self._pattern = pattern
        self._pools: list[_Pool] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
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
