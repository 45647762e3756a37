"""Answer a stock client's HTTP requests ourselves, to see what it would send or how it reads a reply that we hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx2

from gptnt_ray.models.google_internals import genai_fixed_key, genai_http_client
from gptnt_ray.models.openai_internals import has_fixed_key, sdk_http_client

Outcome = httpx2.Response | Exception
"""What came of one HTTP request."""


@dataclass
class Diversion:
    """The HTTP requests of one block of code."""

    first: Outcome | None
    lets_others_out: bool
    requests: list[httpx2.Request] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    """What the SDK gave `send` beside the latest request."""


_current: ContextVar[Diversion | None] = ContextVar("diversion", default=None)


def divertible_client(model: object) -> httpx2.AsyncClient | None:
    """Give the HTTP client of a model that uses a fixed key. Others may first call elsewhere, for credentials."""
    sdk = getattr(getattr(model, "provider", None), "client", None)
    client = sdk_http_client(sdk) if has_fixed_key(sdk) else genai_fixed_key(sdk) and genai_http_client(sdk)
    return client if isinstance(client, httpx2.AsyncClient) else None


@contextmanager
def diverted(
    client: httpx2.AsyncClient, first: Outcome | None = None, *, lets_others_out: bool = False
) -> Iterator[Diversion]:
    """Give `first` to the first request that this task makes in the block, and refuse the others unsent."""
    if not isinstance(client.send, _Send):
        client.send = _Send(client.send)  # type: ignore[method-assign]
    token = _current.set(diversion := Diversion(first, lets_others_out))
    try:
        yield diversion
    finally:
        _current.reset(token)


@dataclass
class _Send:
    """Stands in for a client's `send`, which comes before its hooks, its auth and its transport."""

    real: Any

    def __call__(self, request: httpx2.Request, **options: Any) -> Any:
        diversion = _current.get()
        if diversion is None or (diversion.requests and diversion.lets_others_out):
            return self.real(request, **options)
        diversion.requests.append(request)
        diversion.options = options
        return _answer(request, diversion.first if len(diversion.requests) == 1 else None)


async def _answer(request: httpx2.Request, outcome: Outcome | None) -> httpx2.Response:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome or httpx2.Response(400, json={}, request=request)  # no SDK retries a 400
