"""Send each request in the quickest dialect that gives the same bytes as `Agent.run`."""

import asyncio
import weakref
from collections.abc import Hashable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse

from gptnt_ray.game.chat import SentMessage
from gptnt_ray.models.dialects.agent import agent_run, send_through_agent
from gptnt_ray.models.facts import EndpointFacts
from gptnt_ray.models.pydantic_ai_internals import is_plain
from gptnt_ray.models.request import Request
from gptnt_ray.models.sdk_clients import prepare_http_clients

if TYPE_CHECKING:
    from gptnt_ray.models.dialects.chat import ChatDialect

_verified: dict[int, dict[Hashable, "ChatDialect | None"]] = {}
"""By the agent's id, since an agent cannot be hashed, and then by the kind of request."""


async def send(
    agent: Agent[Any, Any], request: Request, sent: list[SentMessage], facts: EndpointFacts | None = None
) -> list[ModelResponse]:
    """Send a request once, and give its responses. Its messages are put in `sent`, also if the call fails."""
    prepare_http_clients(agent.model)
    # Calls begin one at a time, with a pass of the event loop between them. Were a thousand to begin in one pass,
    # the first would stand still until the last was prepared, and the wall clock would count that.
    async with _start_lock(asyncio.get_running_loop()):
        dialect = await _chat_dialect(agent, request)
        await asyncio.sleep(0)
    response = await dialect.send(request, sent) if dialect else None
    return [response] if response else await send_through_agent(agent, request, sent)


async def _chat_dialect(agent: Agent[Any, Any], request: Request) -> "ChatDialect | None":
    if type(agent.model).__name__ != "OpenAIChatModel" or not is_plain(agent):
        return None
    if id(agent) not in _verified:
        _verified[id(agent)] = {}
        weakref.finalize(agent, _verified.pop, id(agent))
    known, settings = _verified[id(agent)], repr((agent.model_settings, request.settings))
    kind = (request.instructions, request.output, id(agent.model), settings)
    if kind not in known:
        from gptnt_ray.models.dialects.chat import verified_dialect  # other providers' players never load OpenAI's SDK

        known[kind] = await verified_dialect(agent.model, agent_run(agent, request))
    return known[kind]


@lru_cache(maxsize=8)
def _start_lock(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()
