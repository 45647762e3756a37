"""Bring pydantic-ai's messages into the plain form that every provider accepts back."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.usage import RunUsage

_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """Half of an emoji is valid JSON, but can be neither sent on nor stored."""
    return _SURROGATE.sub("\ufffd", text)


def text_of(response: ModelResponse) -> str:
    return "".join(part.content for part in response.parts if isinstance(part, TextPart))


def last_response(messages: Sequence[ModelMessage]) -> ModelResponse | None:
    return next((message for message in reversed(messages) if isinstance(message, ModelResponse)), None)


def usage_of(messages: Iterable[ModelMessage]) -> RunUsage:
    usage = RunUsage()
    for message in messages:
        if isinstance(message, ModelResponse):
            usage.incr(message.usage)
            usage.requests += 1
    return usage


def without_tools(messages: Iterable[ModelMessage]) -> list[ModelMessage]:
    """Tool calls become text, and tool returns and retry prompts go."""
    plain: list[ModelMessage] = []
    for message in messages:
        if isinstance(message, ModelResponse):
            plain.append(replace(message, parts=_plain_parts(message) or [TextPart("")]))
        elif parts := [part for part in message.parts if isinstance(part, UserPromptPart | SystemPromptPart)]:
            plain.append(ModelRequest(parts))
    return plain


def _plain_parts(response: ModelResponse) -> list[ModelResponsePart]:
    calls = [part for part in response.parts if isinstance(part, ToolCallPart)]
    parts: list[ModelResponsePart] = []
    for part in response.parts:
        if isinstance(part, ThinkingPart):
            # A provider's signed reasoning belongs to the call, and is refused without it.
            parts.append(
                ThinkingPart(encodable(part.content)) if calls else replace(part, content=encodable(part.content))
            )
        elif isinstance(part, TextPart) and not calls:
            parts.append(replace(part, content=encodable(part.content)))
    written = (call.args if isinstance(call.args, str) else json.dumps(call.args) for call in calls)
    return [*parts, *(TextPart(encodable(text)) for text in written)]
