"""All that a model is sent in one call, and what comes back."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.usage import RunUsage

from gptnt_ray.config.digest import digest
from gptnt_ray.game.chat import SentMessage
from gptnt_ray.game.record import Usage

_CHARACTERS_PER_TOKEN = 4
_WITH_CONTENT = (UserPromptPart, TextPart, ThinkingPart)
_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """Replace half of an emoji, which is valid JSON, but can be neither sent on nor stored."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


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
    """Give a response with its tool calls as text."""
    if response.parts and all(type(p) is TextPart and encodable(p.content) is p.content for p in response.parts):
        return response
    return replace(response, parts=_plain_parts(response) or [TextPart("")])


def _plain_parts(response: ModelResponse) -> list[ModelResponsePart]:
    calls = [part for part in response.parts if isinstance(part, ToolCallPart)]
    parts: list[ModelResponsePart] = []
    for part in response.parts:
        if isinstance(part, ThinkingPart):
            # A provider's signed reasoning belongs to the call, and is refused without it.
            content = encodable(part.content)
            parts.append(ThinkingPart(content) if calls else replace(part, content=content))
        elif isinstance(part, TextPart) and not calls:
            parts.append(replace(part, content=encodable(part.content)))
    written = (call.args if isinstance(call.args, str) else json.dumps(call.args) for call in calls)
    return [*parts, *(TextPart(encodable(text)) for text in written)]


class RequestSize(NamedTuple):
    """How much a request holds."""

    characters: int
    pictures: int
    reasoning: int = 0
    """In characters, with its signatures. It stands apart, since most servers do not read it again."""

    def tokens(self, per_picture: int) -> int:
        """Guess its tokens."""
        return math.ceil(self.characters / _CHARACTERS_PER_TOKEN) + self.pictures * per_picture


def tokens_in(text: str | None) -> int:
    """Guess the tokens of a text."""
    return RequestSize(len(text or ""), 0).tokens(0)


@dataclass(frozen=True, eq=False)
class Block:
    """Messages that never change, such as the manual or one past turn. They are encoded for the wire only once."""

    messages: Sequence[ModelMessage]
    encodings: dict[object, Any] = field(default_factory=dict, init=False, repr=False)
    """What each dialect has made of it, by the dialect's name."""

    @cached_property
    def digest(self) -> str:
        """Its name: a hash of its texts and pictures, and of who gave them."""
        return digest([[message.kind, *map(_item_name, _content([message]))] for message in self.messages])

    @property
    def texts(self) -> list[str]:
        """Its prompts, replies and reasoning."""
        return [item for item in _content(self.messages) if isinstance(item, str)]

    @cached_property
    def images(self) -> list[BinaryContent]:
        """Its pictures, oldest first."""
        return [item for item in _content(self.messages) if isinstance(item, BinaryContent)]

    @cached_property
    def size(self) -> RequestSize:
        thoughts = [part for message in self.messages for part in message.parts if isinstance(part, ThinkingPart)]
        shown, signed = sum(len(part.content) for part in thoughts), sum(len(part.signature or "") for part in thoughts)
        return RequestSize(sum(map(len, self.texts)) - shown, len(self.images), shown + signed)

    def edited(self, edit: Callable[[list[UserContent]], list[UserContent]]) -> "Block":
        """Copy it, with `edit` applied to the content of each prompt."""
        return Block([_edited(message, edit) for message in self.messages])

    def with_cache_point(self) -> "Block":
        """Copy it, with a mark after its last prompt that asks the provider to cache all before it."""
        messages = list(self.messages)
        if prompts := [position for position, each in enumerate(messages) if isinstance(each, ModelRequest)]:
            messages[prompts[-1]] = _edited(messages[prompts[-1]], lambda content: [*content, CachePoint()])
        return Block(messages)


class OutputFormat(NamedTuple):
    """A JSON schema that the reply must fit, and how the model is held to it: `prompted`, `native` or `tool`."""

    mode: str
    name: str
    schema: str


@dataclass(frozen=True)
class Request:
    """All that a model is sent in one call."""

    prompt: str | Sequence[UserContent]
    """What is new in this call."""
    instructions: str | None = None
    history: tuple[Block, ...] = ()
    cache_point: int | None = None
    """The position of the last block that the next request will repeat unchanged."""
    output: OutputFormat | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """In place of the model's own."""
    deps: object = None
    """What an agent's own instructions and tools are given."""

    @property
    def message(self) -> ModelRequest:
        """The prompt as a message."""
        return ModelRequest([UserPromptPart(self.prompt)])

    @cached_property
    def newest(self) -> Block:
        """The prompt as a block."""
        return Block([self.message])

    @cached_property
    def size(self) -> RequestSize:
        characters, pictures, reasoning = map(
            sum, zip(*[each.size for each in (*self.history, self.newest)], strict=True)
        )
        schema = self.output.schema if self.output else ""
        return RequestSize(characters + len(self.instructions or "") + len(schema), pictures, reasoning)

    @property
    def digests(self) -> list[str]:
        """The names of its instructions, of each block of history, and of its prompt."""
        return [digest(self.instructions), *(block.digest for block in (*self.history, self.newest))]

    def marked_history(self) -> list[Block]:
        """Give the history with its cache point in place, for a provider that needs one."""
        return [block.with_cache_point() if n == self.cache_point else block for n, block in enumerate(self.history)]


@dataclass(frozen=True)
class Completion:
    """What a call gave: the model's responses, or else a content filter's words."""

    received: Sequence[ModelResponse] = ()
    """The responses as they came. There are several only if an agent has tools of its own."""
    blocked: str | None = None
    usage: Usage = field(default_factory=Usage)
    model_seconds: float = 0
    waited_seconds: float = 0
    """For limits, failed calls and the waits between them, and what our other calls added to this one."""
    calls_in_flight: int | None = None
    retries: int = 0
    sent: Sequence[SentMessage] = ()
    served_model: str | None = None

    @cached_property
    def responses(self) -> list[ModelResponse]:
        """The responses, with any tool call turned into text."""
        return [plain_response(each) for each in self.received]

    @property
    def text(self) -> str:
        """The text of the final response."""
        return text_of(self.responses[-1]) if self.responses else ""


def _content(messages: Iterable[ModelMessage]) -> list[UserContent]:
    items: list[UserContent] = []
    for part in [part for message in messages for part in message.parts]:
        if isinstance(part, _WITH_CONTENT):
            items += [part.content] if isinstance(part.content, str) else part.content
    return items


def _item_name(item: UserContent) -> object:
    return [item.media_type, hashlib.sha256(item.data).hexdigest()] if isinstance(item, BinaryContent) else str(item)


def _edited(message: ModelMessage, edit: Callable[[list[UserContent]], list[UserContent]]) -> ModelMessage:
    if not isinstance(message, ModelRequest):
        return message
    parts = list(message.parts)
    for position, part in enumerate(parts):
        if isinstance(part, UserPromptPart):
            content: list[UserContent] = [part.content] if isinstance(part.content, str) else list(part.content)
            parts[position] = replace(part, content=edit(content))
    return replace(message, parts=parts)
