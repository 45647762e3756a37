"""One message of a request, and how it is written for OpenAI's chat API."""

import base64
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from gptnt_ray.config.errors import InputError

ChatMessage = dict[str, Any]


class SentMessage(NamedTuple):
    """One message of a request, in no provider's format. Pictures are PNG files."""

    role: str
    content: tuple[str | bytes, ...]
    reasoning: str | None = None

    def as_chat(self) -> ChatMessage:
        """Write it in the shape of OpenAI's chat API. Only a user's content is a list of parts."""
        role, content, reasoning = self
        if role == "user":
            return {"role": role, "content": [*map(_part, content)]}
        message = {"role": role, "content": content[0] if len(content) == 1 else "\n\n".join(map(str, content))}
        return {**message, "reasoning": reasoning} if reasoning else message


def as_text(messages: Iterable[ChatMessage]) -> list[ChatMessage]:
    """Join each message's texts with newlines, as vLLM does. A text model's chat template takes nothing else."""
    if isinstance(messages, dict):
        raise InputError('as_text takes a list of messages, such as observation["messages"].')
    joined = []
    for message in messages:
        if not isinstance(content := message["content"], str):
            if any(part["type"] != "text" for part in content):
                raise InputError("these messages have pictures. For a model that reads only text, use text-view.")
            content = "\n".join(part["text"] for part in content)
        joined.append({**message, "content": content})
    return joined


def _part(item: str | bytes) -> dict[str, Any]:
    if isinstance(item, str):
        return {"type": "text", "text": item}
    return {"type": "image_url", "image_url": {"url": data_url(item)}}


@lru_cache(maxsize=128)  # the manual's pages are in request after request
def data_url(png: bytes) -> str:
    """Write a picture as a data URL."""
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
