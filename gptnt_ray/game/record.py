"""What a seat records of one turn: enough to go through it again exactly, with no request.

It is stored, so its fields may be added to but never changed.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

Entry = tuple[int, int] | str | dict[str, Any]
"""In a request: a range of the messages of the seat's last request, the name of a stored message, or a message."""


PER_TOKEN = ("logprobs", "token_ids", "prompt_token_ids")
"""The details of a response that have an entry for each token. Each is stored as a block, named under `KEY_block`."""


def name_of_block(block: bytes) -> str:
    """Name a picture or a long message by its content."""
    return hashlib.sha256(block).hexdigest()[:32]


@dataclass(frozen=True)
class Usage:
    """The tokens of a call and their cost, each None if unknown.

    Cached tokens are part of the input, and reasoning is part of the output.
    """

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cached_input_tokens: int | None = 0
    cache_write_tokens: int | None = 0
    cost_usd: float | None = None
    reasoning_tokens: int | None = None

    @property
    def tokens(self) -> int | None:
        """Input and output together."""
        return (
            None if self.input_tokens is None or self.output_tokens is None else self.input_tokens + self.output_tokens
        )

    @property
    def is_counted(self) -> bool:
        return self.tokens is not None


@dataclass(frozen=True)
class Served:
    """What answers under a player's name: the model that its replies name, and the weights that its server reports."""

    model: str | None = None
    weights: str | None = None

    def __or__(self, other: "Served") -> "Served":
        return Served(self.model or other.model, self.weights or other.weights)

    def change_to(self, other: "Served") -> str | None:
        """Say how another differs. What either does not say is no difference."""
        if self.model and other.model and self.model != other.model:
            return f"the model that answers has changed from {self.model} to {other.model}."
        if self.weights and other.weights and self.weights != other.weights:
            return f"the server's weights have changed from {self.weights} to {other.weights}."
        return None


class CallRecord(BaseModel):
    """A call that a model answered."""

    request: list[Entry]
    responses: list[Any]
    """Whole, as pydantic-ai writes them."""
    blocked: str | None = None
    usage: Usage
    model_seconds: float
    waited_seconds: float = 0
    calls_in_flight: int | None = None
    served_model: str | None = None


class PartCall(BaseModel):
    """A call that a user's part made. `request` is a digest of what it asked."""

    request: str
    text: str
    usage: Usage


class TurnRecord(BaseModel):
    """All that went into a reply, or as much as there was when a fault came."""

    returned: dict[str, Any] = Field(default_factory=dict)
    """What the user's parts gave, by slot."""
    stateful: list[str] = Field(default_factory=list)
    """The slots whose parts must be called again, to get their state back."""
    halvings: int = 0
    """How often the history was halved because the request was too long for the server."""
    call: CallRecord | None = None
    part_calls: list[PartCall] = Field(default_factory=list)
    discarded: list[Usage] = Field(default_factory=list)
    """Of the replies that were billed and could not be used."""
    blocks: dict[str, bytes] = Field(default_factory=dict, exclude=True, repr=False)
    """The pictures and long messages that it names, on their way to or from the place where they are stored."""

    @property
    def own_frames(self) -> list[str]:
        """The names of the frames that an observer gave."""
        return list(self.returned.get("observer", {}).get("frames", ()))
