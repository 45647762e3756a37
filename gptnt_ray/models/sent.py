"""What a model was really sent, after pydantic-ai has worded it, and how that is stored."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ModelMessage,
    ModelResponse,
    SystemPromptPart,
    UserContent,
    UserPromptPart,
)
from pydantic_core import to_json

from gptnt_ray.game.chat import SentMessage
from gptnt_ray.game.record import Entry, name_of_block
from gptnt_ray.models.pydantic_ai_internals import chat_reply

_LONGEST_INLINE = 2000


def sent_messages(model: Any, messages: Iterable[ModelMessage], instructions: Sequence[str] = ()) -> list[SentMessage]:
    """List messages as this model's provider gets them. Instructions follow any system prompts at the start."""
    sent = list(_flattened(model, messages))
    if instructions:
        position = next((n for n, message in enumerate(sent) if message.role != "system"), len(sent))
        system = [*sent[:position], SentMessage("system", tuple(instructions))]
        if (
            position
            and _is_chat(model)
            and not model.profile.get("openai_chat_supports_multiple_system_messages", True)
        ):
            system = [SentMessage("system", tuple(text for each in system for text in each.content))]
        sent[:position] = system
    return sent


def _is_chat(model: object) -> bool:
    return any(kind.__name__ == "OpenAIChatModel" for kind in type(model).__mro__)  # without loading OpenAI's SDK


def _past_reply(model: object, response: ModelResponse) -> SentMessage:
    """Over Chat Completions, reasoning goes back in a field, between tags in the text, or not at all."""
    if not ((thinking := response.thinking) and _is_chat(model)):
        return SentMessage("assistant", (response.text or "",), thinking or None)
    worded = chat_reply(model, response)
    has_field = bool(worded.keys() - {"role", "content"})
    return SentMessage("assistant", (worded.get("content") or "",), thinking if has_field else None)


def _flattened(model: object, messages: Iterable[ModelMessage]) -> Iterator[SentMessage]:
    for message in messages:
        if isinstance(message, ModelResponse):
            yield _past_reply(model, message)
            continue
        for part in message.parts:
            if isinstance(part, SystemPromptPart):
                yield SentMessage("system", (part.content,))
            elif isinstance(part, UserPromptPart):
                items = [part.content] if isinstance(part.content, str) else part.content
                yield SentMessage("user", tuple(_item(item) for item in items if not isinstance(item, CachePoint)))


def _item(item: UserContent) -> str | bytes:
    return item.data if isinstance(item, BinaryContent) and item.is_image else str(getattr(item, "content", item))


class RequestLog:
    """Writes one conversation's requests, each as the edits that make it from the one before."""

    def __init__(self) -> None:
        self._positions: dict[SentMessage, int] = {}

    def entries(self, request: Sequence[SentMessage], blocks: dict[str, bytes]) -> list[Entry]:
        """Write the next request. Its new pictures and long prompts are put in `blocks`, by name."""
        entries: list[Entry] = []
        for message in request:
            if (position := self._positions.get(message)) is None:
                entries.append(_entry(message, blocks))
            elif entries and isinstance(kept := entries[-1], tuple) and kept[1] == position:
                entries[-1] = (kept[0], position + 1)
            else:
                entries.append((position, position + 1))
        self._positions = {message: position for position, message in enumerate(request)}
        return entries


def _entry(message: SentMessage, blocks: dict[str, bytes]) -> Entry:
    def kept(block: bytes) -> str:
        blocks[name := name_of_block(block)] = block
        return name

    content = [item if isinstance(item, str) else {"picture": kept(item)} for item in message.content]
    written: dict[str, Any] = {"role": message.role, "content": content}
    if message.reasoning:
        written["reasoning"] = message.reasoning
    # Long prompts, such as the instructions and the manual, are the same in many games. Replies never are.
    is_shared = message.role != "assistant" and len(encoded := to_json(written)) > _LONGEST_INLINE
    return kept(encoded) if is_shared else written
