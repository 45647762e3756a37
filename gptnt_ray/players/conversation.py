"""One player's history in one game, kept so that a provider's prefix cache can reuse nearly all of it."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Self

from pydantic_ai.messages import BinaryContent, ModelMessage, ModelRequest, ModelResponse, UserContent, UserPromptPart

from gptnt_ray.drawing.canvas import Size
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.models.request import Block, Request, RequestSize, without_tools
from gptnt_ray.models.resending import fit_to_resend, unsigned
from gptnt_ray.players.capabilities import PlayerCapabilities
from gptnt_ray.rules.manual.manual import Manual

_USABLE_SHARE = 0.9
_PICTURE_GONE = "(The picture for this turn is no longer shown.)"

_MOST_MANUALS = 128  # training may draw new rules for every game
_manuals: dict[tuple[str, Size], tuple[Block, Block]] = {}


def estimated_tokens(texts: Iterable[str], images: int, capabilities: PlayerCapabilities) -> int:
    """Guess the tokens of what no provider has counted yet."""
    return RequestSize(sum(map(len, texts)), images).tokens(capabilities.tokens_per_image)


def token_budget(capabilities: PlayerCapabilities) -> float:
    """Give the tokens that the history may take, leaving room for the frames of one more turn."""
    limit = capabilities.usage_limits.input_tokens_limit
    frames = (capabilities.max_observations_per_request + 1) * capabilities.tokens_per_image
    return math.inf if limit is None else _USABLE_SHARE * limit - frames


def manual_blocks(manual: Manual, capabilities: PlayerCapabilities) -> tuple[Block, Block]:
    """Give each page's text and picture as a block, without and with a cache point. All games share them."""
    key = (manual.digest, capabilities.page_size)
    if key not in _manuals:
        content: list[UserContent] = []
        for text, png in manual.printed(capabilities.page_size):
            if text.strip():
                content.append(text)
            if png:
                content.append(BinaryContent(png, media_type="image/png"))
        block = Block([ModelRequest([UserPromptPart(content)])])
        _manuals[key] = block, block.with_cache_point()
        if len(_manuals) > _MOST_MANUALS:
            del _manuals[next(iter(_manuals))]
    return _manuals[key]


class Conversation:
    """A model's history: a pinned part that is never dropped, such as the manual, and then its past turns."""

    def __init__(self, pinned: Sequence[ModelMessage] | Block = ()) -> None:
        self._pinned = pinned if isinstance(pinned, Block) else Block(pinned).with_cache_point()
        self._turns: list[Block] = []
        self._unsettled = 0
        """How many of the newest turns may still hold a picture."""
        self._tokens = 0
        """The size of the history: the provider's latest count, less what has been dropped since."""
        self.turns_dropped = 0

    @classmethod
    def begin(
        cls,
        *,
        capabilities: PlayerCapabilities,
        protocol: PlayerProtocol,
        prior_messages: Sequence[ModelMessage] | None = None,
        manual_artifact: Manual | None = None,
    ) -> Self:
        """Start a history with the manual, if the protocol includes it, and any earlier messages."""
        pinned = without_tools(prior_messages or ())
        if not protocol.include_manual:
            return cls(pinned)
        if manual_artifact is None:
            raise ValueError("this protocol includes the manual: pass manual_artifact=built_in_manual(rule_seed).")
        manual, shared = manual_blocks(manual_artifact, capabilities)
        return cls([*manual.messages, *pinned] if pinned else shared)

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The pinned part and each turn. A block is the same object for as long as it stays unchanged."""
        return self._pinned, *self._turns

    @property
    def cache_point(self) -> int | None:
        """The position in `blocks` of the newest turn that has no picture left to lose."""
        return next((n + 1 for n in reversed(range(len(self._turns))) if not self._turns[n].images), None)

    def record(self, new_messages: Sequence[ModelMessage]) -> None:
        """Add one turn."""
        if new_messages:
            self._turns.append(Block([*map(fit_to_resend, without_tools(new_messages))]))
            self._unsettled += 1
        usages = [message.usage for message in new_messages if isinstance(message, ModelResponse)]
        if usages and usages[-1].input_tokens:
            self._tokens = usages[-1].input_tokens + usages[-1].output_tokens
        elif new_messages:
            self._tokens += self._turns[-1].size.tokens(0)

    def copy(self) -> Self:
        """Give a history that later changes to this one do not reach."""
        copied = type(self).__new__(type(self))
        vars(copied).update(vars(self), _turns=[*self._turns])
        return copied

    def unsign(self, since: int) -> None:
        """Remove the signed reasoning that is bound to what came before it, from a changed turn on."""
        self._turns[since:] = map(unsigned, self._turns[since:])

    def evict_observations(self, window: int) -> None:
        """Keep the final picture of the last `window` turns, and remove all other pictures."""
        for age in range(min(self._unsettled, len(self._turns))):
            turn = self._turns[-1 - age]
            kept = turn.images[-1:] if age < window else []
            if len(kept) < len(turn.images):
                self._turns[-1 - age] = turn.edited(partial(_keeping, kept))
                self.unsign(since=-1 - age)
        self._unsettled = min(self._unsettled, window)

    def render(self, capabilities: PlayerCapabilities) -> list[ModelMessage]:
        """Give the history to send, with cache points after the pinned part and before the frame window."""
        self.make_room(capabilities)
        blocks = Request("", history=self.blocks, cache_point=self.cache_point).marked_history()
        return [message for block in blocks for message in block.messages]

    def num_entries_dropped(self, capabilities: PlayerCapabilities) -> int:
        """Count the turns that no longer fit."""
        self.make_room(capabilities)
        return self.turns_dropped

    def make_room(self, capabilities: PlayerCapabilities, request: Request | None = None) -> bool:
        """Drop turns if the history and a request's prompt are over budget, and say whether any were dropped.

        Half of the history's room is freed at once, since each drop voids the cache.
        """
        if capabilities.usage_limits.input_tokens_limit is None:
            return False
        texts = request.newest.texts if request else []
        excess = self._tokens + estimated_tokens(texts, 0, capabilities) - token_budget(capabilities)
        if excess <= 0:
            return False
        droppable = sum(_size(turn, capabilities) for turn in self._turns[:-1])
        return self._drop((droppable + excess) / 2, capabilities)

    def drop_older_half(self, capabilities: PlayerCapabilities) -> bool:
        """Drop turns after a provider has found a request too long. False means that none can be dropped."""
        return self._drop(sum(_size(turn, capabilities) for turn in self._turns) / 2, capabilities)

    def forget_newest(self) -> None:
        """Drop the latest turn."""
        if self._turns:
            self._turns.pop()
            self.turns_dropped += 1

    def forget_all(self) -> None:
        """Drop all but the pinned part."""
        self._turns, self._unsettled, self._tokens = [], 0, 0

    def _drop(self, tokens: float, capabilities: PlayerCapabilities) -> bool:
        before = self.turns_dropped
        while tokens > 0 and len(self._turns) > 1:
            size = _size(self._turns.pop(0), capabilities)
            tokens -= size
            self._tokens -= size
            self.turns_dropped += 1
        if self.turns_dropped > before:
            self.unsign(since=0)
        return self.turns_dropped > before


def _size(turn: Block, capabilities: PlayerCapabilities) -> int:
    return estimated_tokens(turn.texts, len(turn.images), capabilities)


def _keeping(images: Sequence[BinaryContent], content: list[UserContent]) -> list[UserContent]:
    texts = [item for item in content if not isinstance(item, BinaryContent)]
    return [*texts, *(image for image in images if any(image is item for item in content))] or [_PICTURE_GONE]
