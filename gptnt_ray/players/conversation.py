"""One player's history in one game, kept so that a provider's prefix cache can reuse nearly all of it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ModelMessage,
    ModelRequest,
    TextPart,
    ThinkingPart,
    UserContent,
    UserPromptPart,
)

from gptnt_ray.drawing.shapes import Size
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.models.messages import last_response, without_tools
from gptnt_ray.models.request import Block
from gptnt_ray.players.capabilities import PlayerCapabilities
from gptnt_ray.rules.manual.manual import Manual

_USABLE_SHARE = 0.9
_CHARACTERS_PER_TOKEN = 4
_PICTURE_GONE = "(The picture for this turn is no longer shown.)"

_manuals: dict[tuple[str, Size], tuple[ModelRequest, Block]] = {}


def estimated_tokens(texts: Iterable[str], images: int, capabilities: PlayerCapabilities) -> int:
    return math.ceil(sum(map(len, texts)) / _CHARACTERS_PER_TOKEN) + images * capabilities.tokens_per_image


def token_budget(capabilities: PlayerCapabilities) -> float:
    """What the history may take, leaving room for the frames of one more turn."""
    limit = capabilities.usage_limits.input_tokens_limit
    frames = (capabilities.max_observations_per_request + 1) * capabilities.tokens_per_image
    return math.inf if limit is None else _USABLE_SHARE * limit - frames


def page_size(capabilities: PlayerCapabilities) -> Size:
    return capabilities.image_dimensions.short_side, capabilities.image_dimensions.long_side


def manual_message(manual: Manual, capabilities: PlayerCapabilities) -> ModelRequest:
    """Each page's text and then its picture. It is printed once per process, and shared by all games."""
    return _printed(manual, capabilities)[0]


def _printed(manual: Manual, capabilities: PlayerCapabilities) -> tuple[ModelRequest, Block]:
    size = page_size(capabilities)
    if (manual.digest, size) not in _manuals:
        content: list[UserContent] = []
        for text, png in manual.printed(size):
            content += [text] if text.strip() else []
            content += [BinaryContent(png, media_type="image/png")] if png else []
        message = ModelRequest([UserPromptPart(content)])
        _manuals[manual.digest, size] = message, _with_cache_point([message])
    return _manuals[manual.digest, size]


class Conversation:
    def __init__(self, pinned: Sequence[ModelMessage] | Block = ()) -> None:
        self._pinned = pinned if isinstance(pinned, Block) else _with_cache_point(pinned)
        self._turns: list[Block] = []
        self._unsettled = 0
        """How many of the newest turns may still hold a picture."""
        self._dropped = 0
        self._tokens = 0
        """The size of the history: the provider's latest count, less what has been dropped since."""

    @classmethod
    def begin(
        cls,
        *,
        capabilities: PlayerCapabilities,
        protocol: PlayerProtocol,
        prior_messages: Sequence[ModelMessage] | None = None,
        manual_artifact: Manual | None = None,
    ) -> Self:
        pinned = without_tools(prior_messages or ())
        if not protocol.include_manual:
            return cls(pinned)
        if manual_artifact is None:
            raise ValueError("this protocol includes the manual: pass manual_artifact=built_in_manual(rule_seed).")
        manual, shared = _printed(manual_artifact, capabilities)
        return cls([manual, *pinned] if pinned else shared)

    def record(self, new_messages: Sequence[ModelMessage]) -> None:
        if new_messages:
            self._turns.append(Block(without_tools(new_messages)))
            self._unsettled += 1
        if (response := last_response(new_messages)) and response.usage.input_tokens:
            self._tokens = response.usage.input_tokens + response.usage.output_tokens

    def evict_observations(self, window: int) -> None:
        """The last `window` turns keep their final picture, and older ones none."""
        for age in range(min(self._unsettled, len(self._turns))):
            turn = self._turns[-1 - age]
            images = _images(turn)
            kept = images[-1:] if age < window else []
            if len(kept) < len(images):
                self._turns[-1 - age] = Block(_edited(turn.messages, partial(_keeping, kept)))
        self._unsettled = min(self._unsettled, window)

    def render(self, capabilities: PlayerCapabilities) -> list[ModelMessage]:
        """The history to send, with cache points after the pinned part and before the frame window."""
        return [message for passage in self.passages(capabilities) for message in passage.messages]

    def passages(self, capabilities: PlayerCapabilities, *, moves_cache_point: bool = True) -> list[Block]:
        """What `render` gives, in stretches that are the same objects for as long as they stay unchanged."""
        self.make_room(capabilities)
        turns = list(self._turns)
        settled = next((n for n in reversed(range(len(turns))) if not _images(turns[n])), None)
        if settled is not None and moves_cache_point:
            turns[settled] = _with_cache_point(turns[settled].messages)
        return [self._pinned, *turns]

    def num_entries_dropped(self, capabilities: PlayerCapabilities) -> int:
        self.make_room(capabilities)
        return self._dropped

    def make_room(self, capabilities: PlayerCapabilities, for_texts: Iterable[str] = ()) -> None:
        """Once over budget, drop turns until half of the history's room is free: each drop voids the cache."""
        excess = self._tokens + estimated_tokens(for_texts, 0, capabilities) - token_budget(capabilities)
        if excess > 0:
            droppable = sum(_size(turn, capabilities) for turn in self._turns[:-1])
            self._drop((droppable + excess) / 2, capabilities)

    def drop_older_half(self, capabilities: PlayerCapabilities) -> bool:
        """For when a provider finds a request too long after all. False if nothing can be dropped."""
        before = self._dropped
        self._drop(sum(_size(turn, capabilities) for turn in self._turns) / 2, capabilities)
        return self._dropped > before

    def forget_newest(self) -> None:
        self._dropped += len(self._turns[-1:])
        del self._turns[-1:]

    def forget_all(self) -> None:
        self._turns, self._unsettled, self._tokens = [], 0, 0

    def _drop(self, tokens: float, capabilities: PlayerCapabilities) -> None:
        while tokens > 0 and len(self._turns) > 1:
            size = _size(self._turns.pop(0), capabilities)
            tokens -= size
            self._tokens -= size
            self._dropped += 1


def _content(messages: Iterable[ModelMessage]) -> list[UserContent]:
    items: list[UserContent] = []
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, UserPromptPart | TextPart | ThinkingPart):
            items += [part.content] if isinstance(part.content, str) else part.content
    return items


def _images(turn: Block) -> list[BinaryContent]:
    return [item for item in _content(turn.messages) if isinstance(item, BinaryContent)]


def _size(turn: Block, capabilities: PlayerCapabilities) -> int:
    return estimated_tokens(
        (item for item in _content(turn.messages) if isinstance(item, str)), len(_images(turn)), capabilities
    )


def _keeping(images: Sequence[BinaryContent], content: list[UserContent]) -> list[UserContent]:
    texts = [item for item in content if not isinstance(item, BinaryContent)]
    return [*texts, *(image for image in images if any(image is item for item in content))] or [_PICTURE_GONE]


def _edited(
    messages: Sequence[ModelMessage], edit: Callable[[list[UserContent]], list[UserContent]]
) -> list[ModelMessage]:
    """Copies of `messages`, with `edit` applied to the content of each user prompt."""

    def request(message: ModelRequest) -> ModelRequest:
        parts = [
            replace(part, content=edit([part.content] if isinstance(part.content, str) else list(part.content)))
            if isinstance(part, UserPromptPart)
            else part
            for part in message.parts
        ]
        return replace(message, parts=parts)

    return [request(message) if isinstance(message, ModelRequest) else message for message in messages]


def _with_cache_point(messages: Sequence[ModelMessage]) -> Block:
    last = max((n for n, message in enumerate(messages) if isinstance(message, ModelRequest)), default=0)
    marked = _edited(messages[last : last + 1], lambda content: [*content, CachePoint()])
    return Block([*messages[:last], *marked, *messages[last + 1 :]])
