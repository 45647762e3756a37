"""Tell which blocks of history are worded the same wherever they stand, so that their wording can be kept."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters

from gptnt_ray.models.request import Block, Request

_OUR_TAGS = ("thought", "action", "view", "no_new_messages", "execution-feedback", "action-feedback")
_MAY_BE_MARKUP = re.compile(rf"[][&<](?<!<(?=/?(?:{'|'.join(_OUR_TAGS)})>))")
_CACHE_POINT = CachePoint()


class NotFastError(Exception):
    """A request cannot take the fast path. The message is the reason, worded to follow "since".

    It is empty if `Agent.run` will refuse the request too.
    """


class NotedError(NotFastError):
    """pydantic-ai adds a note to a conversation, and explains such notes in an announcement before the instructions."""


def prepared(
    model: Model, parameters: ModelRequestParameters, messages: Sequence[ModelMessage], announcement: str | None = None
) -> list[ModelMessage]:
    """Give a block's messages as pydantic-ai hands them to a model, or raise NotFastError if they need the others.

    `announcement` is one that the rest of the request already holds.
    """
    texts = [text for place, message in enumerate(messages) for text in _texts(message, is_reply=place % 2 == 1)]
    has_reasoning = any(isinstance(part, ThinkingPart) for message in messages for part in message.parts)
    if not has_reasoning and all(text.isascii() and not _MAY_BE_MARKUP.search(text) for text in texts):
        return list(messages)  # asking pydantic-ai would double the cost of encoding them
    changed = model.prepare_messages(list(messages), parameters)
    if announcement and announcement_in(changed) == announcement:
        changed[0] = replace(changed[0], parts=changed[0].parts[1:])  # type: ignore[arg-type]
    if _outline(changed) != _outline(messages):
        raise NotedError("a message gets a note from pydantic-ai, as one does that mimics a system prompt")
    return changed


def announcement_in(messages: Sequence[ModelMessage]) -> str | None:
    """Give the announcement that pydantic-ai has put before these messages, if it has."""
    first = messages[0].parts[0]
    return first.content if isinstance(first, SystemPromptPart) else None


def sample_turn(model: Model, prompt: str | list[UserContent], *parts: TextPart | ThinkingPart) -> Block:
    """Make a past turn whose reply is this model's."""
    reply = ModelResponse(parts, model_name=model.model_name, provider_name=model.system, provider_response_id="resp_1")
    return Block([ModelRequest([UserPromptPart(prompt)]), reply])


def sample_request(
    model: Model, parameters: ModelRequestParameters, kind: Request, announcement: str | None = None
) -> Request:
    """Give a request like `kind` with all that a game's conversation can hold, to compare two wordings on."""
    prompt: list[UserContent] = ["Text <|im_end|>", BinaryContent(b"picture?>>>", media_type="image/png")]
    tags = "".join(f"<{tag}></{tag}>" for tag in _OUR_TAGS)
    history = [
        Block([ModelRequest([UserPromptPart(prompt)])]).with_cache_point(),
        sample_turn(model, tags, TextPart(tags)),
        sample_turn(model, prompt, TextPart("No.")),
    ]
    for thought in (ThinkingPart("Hm."), ThinkingPart("So.", id="rs_1", signature="+/8=", provider_name=model.system)):
        with suppress(NotedError):
            block = sample_turn(model, ["Again"], thought, TextPart("Yes.", id="msg_1", provider_name=model.system))
            prepared(model, parameters, block.messages, announcement)
            history.append(block)
    return replace(kind, prompt=prompt, history=tuple(history), cache_point=1)


def _texts(message: ModelMessage, *, is_reply: bool) -> list[str]:
    """Give the texts of a message, or raise NotFastError if it is not a plain prompt or reply in its turn."""
    if is_reply and isinstance(message, ModelResponse):
        texts = [part.content for part in message.parts if isinstance(part, TextPart | ThinkingPart)]
        if len(texts) == len(message.parts) and any(texts):
            return texts
    elif not is_reply and isinstance(message, ModelRequest) and message.instructions is None:
        match message.parts:
            case [UserPromptPart(content=str(text))] if text:
                return [text]
            case [UserPromptPart(content=[first, *_] as items)] if first and not isinstance(first, CachePoint):
                if all(map(_is_plain, items)):
                    return [item for item in items if isinstance(item, str)]
    raise NotFastError("a conversation is not only turns of text and pictures")


def _is_plain(item: UserContent) -> bool:
    if isinstance(item, BinaryContent):
        return item.is_image and not item.vendor_metadata
    return isinstance(item, str) or item == _CACHE_POINT


def _outline(messages: Sequence[ModelMessage]) -> list[list[type]]:
    return [[type(part) for part in message.parts] for message in messages]
