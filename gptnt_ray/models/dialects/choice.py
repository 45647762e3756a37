"""Send each request on the fast path if that gives the same request as `Agent.run`, and say why if it does not."""

import asyncio
import logging
import weakref
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import httpx2
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse

from gptnt_ray.game.chat import SentMessage
from gptnt_ray.models.classes import called_models
from gptnt_ray.models.dialects.agent import send_through_agent, settings_of
from gptnt_ray.models.dialects.diversion import divertible_client
from gptnt_ray.models.dialects.fast import Dialect, verified_dialect
from gptnt_ray.models.dialects.formats import format_of
from gptnt_ray.models.dialects.pacing import one_at_a_time
from gptnt_ray.models.dialects.standalone import NotedError, NotFastError
from gptnt_ray.models.facts import EndpointFacts
from gptnt_ray.models.pydantic_ai_internals import is_plain
from gptnt_ray.models.request import Request
from gptnt_ray.models.sdk_clients import prepare_http_clients

_STOCK_SETTINGS = (
    *("openai_previous_response_id", "openai_conversation_id", "openai_background", "openai_transport"),
    *("anthropic_previous_message_id", "anthropic_cache_diagnostics", "request_timeout", "first_event_timeout"),
    "max_retries",
)
"""The stock client acts on these in ways that no sample shows: with state on the server, a timer or a retry."""
_MOST_KINDS = 256  # a user's part may ask with new instructions each time
_verified: dict[int, dict[Hashable, Dialect | str]] = {}
"""A dialect, or why there is none. By the agent's id, since an agent cannot be hashed, and the kind of request."""
_log = logging.getLogger(__name__)


async def send(
    agent: Agent[Any, Any],
    request: Request,
    sent: list[SentMessage],
    facts: EndpointFacts | None = None,
    deadline: asyncio.Timeout | None = None,
) -> list[ModelResponse]:
    """Send a request once, and give its responses. Its messages are put in `sent`, also if the call fails.

    If it cannot take the fast path, `facts` is told why. A reply that waits to be read cannot miss `deadline`.
    """
    prepare_http_clients(agent.model)
    try:
        async with one_at_a_time("begin"):
            dialect, http_request, client = await _fast_request(agent, request, sent)
    except Exception as error:  # if the request itself is at fault, `Agent.run` will say so
        if facts and not facts.fallback:
            facts.fallback = _reason(agent, error)
    else:
        return await dialect.send(agent, request, http_request, client, deadline)
    return await send_through_agent(agent, request, sent)


async def why_not_fast(agent: Agent[Any, Any], request: Request) -> str | None:
    """Give the reason why a request would not take the fast path, if there is one to tell. Nothing is sent."""
    prepare_http_clients(agent.model)
    try:
        await _fast_request(agent, request, [])
    except Exception as error:
        return _reason(agent, error)
    return None


def _reason(agent: Agent[Any, Any], error: Exception) -> str | None:
    if not any(called_models(agent.model)):  # nothing goes on a wire
        return None
    if isinstance(error, NotFastError):
        return str(error) or None
    _log.debug("A request could not be worded for the fast path.", exc_info=error)
    return f"wording a request for it raised {type(error).__name__}"


async def _fast_request(
    agent: Agent[Any, Any], request: Request, sent: list[SentMessage]
) -> tuple[Dialect, httpx2.Request, httpx2.AsyncClient]:
    dialect, client = await _dialect(agent, request, is_noted=False)
    try:
        return dialect, await dialect.http_request(request, client, sent), client
    except NotedError:
        with suppress(NotFastError):
            dialect, client = await _dialect(agent, request, is_noted=True)
            return dialect, await dialect.http_request(request, client, sent), client
        raise


async def _dialect(agent: Agent[Any, Any], request: Request, *, is_noted: bool) -> tuple[Dialect, httpx2.AsyncClient]:
    """Give a request's dialect and HTTP client, or raise. An agent may be changed between any two calls."""
    model: Any = agent.model
    if (wire := format_of(model)) is None:
        raise NotFastError(f"its model is of the class {type(model).__name__}")
    if "request" in vars(model):
        raise NotFastError("its model is made by your own code")
    if not is_plain(agent):
        raise NotFastError("its agent has tools, instructions, hooks or tracing of its own")
    if (client := divertible_client(model)) is None:
        raise NotFastError("its client does more for each request than send a fixed key over httpx2")
    if id(agent) not in _verified:
        _verified[id(agent)] = {}
        weakref.finalize(agent, _verified.pop, id(agent))
    settings = settings_of(agent, request)
    keys = (getattr(model.client, name, None) for name in ("api_key", "auth_token"))
    endpoint = (id(model), id(model.client), model.base_url, *keys, *client.headers.raw)
    known, kind = _verified[id(agent)], (request.instructions, request.output, endpoint, repr(settings), is_noted)
    if (dialect := known.get(kind)) is None:
        try:
            if name := next(filter(settings.get, _STOCK_SETTINGS), None):
                raise NotFastError(f"it has the setting {name}")
            dialect = await verified_dialect(wire, agent, request, client, is_noted=is_noted)
        except Exception as error:
            if (dialect := _reason(agent, error)) is None:  # `Agent.run` refuses it too, but may not the next time
                raise
        if len(known) >= _MOST_KINDS:
            del known[next(iter(known))]
        known[kind] = dialect
    if isinstance(dialect, str):
        raise NotFastError(dialect)
    return dialect, client
