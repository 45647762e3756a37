"""Decide, once for each kind of request, whether an agent's calls may bypass `Agent.run`."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydantic_ai import Agent

from gptnt_ray.models.pydantic_ai_internals import is_plain

if TYPE_CHECKING:
    from gptnt_ray.models.dialects.chat import FastChat

AgentRun = Callable[..., Awaitable[Any]]
"""`Agent.run`, with all but the prompt, the history and the model filled in."""


@dataclass
class _Verdicts:
    by_terms: dict[Hashable, "FastChat | None"] = field(default_factory=dict)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


_by_agent: dict[int, _Verdicts] = {}  # an agent cannot be hashed


async def fast_path(agent: Agent[Any, Any], terms: Hashable, run: AgentRun) -> "FastChat | None":
    """`terms` stands for all that is filled into `run`."""
    if type(agent.model).__name__ != "OpenAIChatModel" or not is_plain(agent):
        return None
    if id(agent) not in _by_agent:
        _by_agent[id(agent)] = _Verdicts()
        weakref.finalize(agent, _by_agent.pop, id(agent))
    verdicts, key = _by_agent[id(agent)], (terms, id(agent.model), repr(agent.model_settings))
    if key not in verdicts.by_terms:
        from gptnt_ray.models.dialects.chat import rehearsed  # players of other providers never load OpenAI's SDK

        async with verdicts.lock:  # all seats ask at once when a run begins
            if key not in verdicts.by_terms:
                verdicts.by_terms[key] = await rehearsed(agent.model, run)
    return verdicts.by_terms[key]
