"""The four wire formats: how each is recognised, asked for and answered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

OUTPUT_TOKENS = 120


class Answer(NamedTuple):
    model: str
    text: str
    input_tokens: int


def _chat(answer: Answer) -> Any:
    counts = {"prompt_tokens": answer.input_tokens, "completion_tokens": OUTPUT_TOKENS}
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 1,
        "model": answer.model,
        "choices": [{"index": 0, "message": {"role": "assistant", "content": answer.text}, "finish_reason": "stop"}],
        "usage": {**counts, "total_tokens": sum(counts.values())},
    }


def _responses(answer: Answer) -> Any:
    counts = {"input_tokens": answer.input_tokens, "output_tokens": OUTPUT_TOKENS}
    details = {
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    content = [{"type": "output_text", "text": answer.text, "annotations": []}]
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": answer.model,
        "output": [{"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": content}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {**counts, **details, "total_tokens": sum(counts.values())},
    }


def _anthropic(answer: Answer) -> Any:
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [{"type": "text", "text": answer.text}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": answer.input_tokens, "output_tokens": OUTPUT_TOKENS},
    }


def _google(answer: Answer) -> Any:
    counts = {"promptTokenCount": answer.input_tokens, "candidatesTokenCount": OUTPUT_TOKENS}
    return {
        "responseId": "reply",
        "modelVersion": answer.model,
        "candidates": [{"content": {"role": "model", "parts": [{"text": answer.text}]}, "finishReason": "STOP"}],
        "usageMetadata": {**counts, "totalTokenCount": sum(counts.values())},
    }


@dataclass(frozen=True)
class Format:
    route: bytes
    model: str
    reply: Callable[[Answer], Any]
    own_role: bytes = b'"assistant"'
    """What the model's earlier replies are marked with. Inside a text, its quotes would be escaped."""


FORMATS = {
    "chat": Format(b"/chat/completions", "gpt-6-luna", _chat),
    "responses": Format(b"/responses", "gpt-6-luna", _responses),
    "anthropic": Format(b"/messages", "claude-sonnet-4-6", _anthropic),
    "google": Format(b":generateContent", "gemini-3.8-flash", _google, own_role=b'"model"'),
}
