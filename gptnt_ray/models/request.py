from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic_ai.messages import ModelMessage


@dataclass(frozen=True, eq=False, slots=True)
class Block:
    """A stretch of history that never changes, so that it need be encoded for the wire only once."""

    messages: Sequence[ModelMessage]
    encodings: dict[str, bytes | None] = field(default_factory=dict, init=False, repr=False)
    """By dialect. None if its encoding depends on the rest of the history."""
