"""Bring pydantic-ai's messages into the plain form that every provider accepts back."""

import json
import re
from collections.abc import Iterable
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
    """Replace half of an emoji, which is valid JSON, but can be neither sent on nor stored."""
    return _SURROGATE.sub("\ufffd", text)


def text_of(response: ModelResponse) -> str:
    """Join the text parts of a response."""
    return "".join(part.content for part in response.parts if isinstance(part, TextPart))


def usage_of(messages: Iterable[ModelMessage]) -> RunUsage:
    """Add up the usage of the responses among these messages."""
    usage = RunUsage()
    for message in messages:
        if isinstance(message, ModelResponse):
            usage.incr(message.usage)
            usage.requests += 1
    return usage


def without_tools(messages: Iterable[ModelMessage]) -> list[ModelMessage]:
    """Copy messages, with tool calls as text, and without tool returns and retry prompts."""
    plain: list[ModelMessage] = []
    for message in messages:
        if isinstance(message, ModelResponse):
            plain.append(plain_response(message))
        elif parts := [part for part in message.parts if isinstance(part, UserPromptPart | SystemPromptPart)]:
            plain.append(ModelRequest(parts))
    return plain


def plain_response(response: ModelResponse) -> ModelResponse:
    """Copy a response, with its tool calls as text."""
    return replace(response, parts=_plain_parts(response) or [TextPart("")])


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
