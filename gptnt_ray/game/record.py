"""What a seat records of one turn: enough to go through it again exactly, with no request.

It is stored, so its fields may be added to but never changed.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

Entry = tuple[int, int] | str | dict[str, Any]
"""In a request: a range of the messages of the seat's last request, the name of a stored message, or a message."""


def name_of_block(block: bytes) -> str:
    """Name a picture or a long message by its content."""
    return hashlib.sha256(block).hexdigest()[:32]


@dataclass(frozen=True)
class Usage:
    """The tokens of a call, and their cost where it is known. Cached tokens are part of the input."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None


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


class TurnRecord(BaseModel):
    """All that went into a reply, or as much as there was when a fault came."""

    returned: dict[str, Any] = {}
    """What the user's parts gave, by slot."""
    stateful: list[str] = []
    """The slots whose parts must be called again, to get their state back."""
    halvings: int = 0
    """How often the history was halved because the provider found the request too long."""
    call: CallRecord | None = None
    blocks: dict[str, bytes] = Field(default={}, exclude=True, repr=False)
    """The pictures and long messages that it names, on their way to or from the place where they are stored."""

    @property
    def own_frames(self) -> list[str]:
        """The names of the frames that an observer gave."""
        return list(self.returned.get("observer", {}).get("frames", ()))
