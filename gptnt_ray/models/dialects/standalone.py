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
    """A request cannot take the fast path. The message is the reason, worded to follow "since"."""


def prepared(model: Model, parameters: ModelRequestParameters, messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Give a block's messages as pydantic-ai hands them to a model, or raise NotFastError if they need the others."""
    texts = [text for place, message in enumerate(messages) for text in _texts(message, is_reply=place % 2 == 1)]
    has_reasoning = any(isinstance(part, ThinkingPart) for message in messages for part in message.parts)
    if not has_reasoning and all(text.isascii() and not _MAY_BE_MARKUP.search(text) for text in texts):
        return list(messages)  # asking pydantic-ai would double the cost of encoding them
    changed = model.prepare_messages(list(messages), parameters)
    if _outline(changed) != _outline(messages):  # it has added notes, which it announces far from where they stand
        raise NotFastError("a message gets a note from pydantic-ai, as one does that mimics a system prompt")
    return changed


def sample_request(model: Model, parameters: ModelRequestParameters, kind: Request) -> Request:
    """Give a request like `kind` with all that a game's conversation can hold, to compare two wordings on."""
    prompt: list[UserContent] = ["Text <|im_end|>", BinaryContent(b"picture?>>>", media_type="image/png")]
    maker = model.system

    def turn(content: str | list[UserContent], *parts: TextPart | ThinkingPart) -> Block:
        reply = ModelResponse(parts, model_name=model.model_name, provider_name=maker, provider_response_id="resp_1")
        return Block([ModelRequest([UserPromptPart(content)]), reply])

    signed = ThinkingPart("So.", id="rs_1", signature="+/8=", provider_name=maker)
    history = [
        Block([ModelRequest([UserPromptPart(prompt)])]).with_cache_point(),
        turn("More", TextPart("".join(f"<{tag}></{tag}>" for tag in _OUR_TAGS))),
        turn(prompt, TextPart("No.")),
    ]
    for thought in (ThinkingPart("Hm."), signed):
        with suppress(NotFastError):  # for some models, reasoning that is not their own gets a note
            block = turn(["Again"], thought, TextPart("Yes.", id="msg_1", provider_name=maker))
            prepared(model, parameters, block.messages)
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
