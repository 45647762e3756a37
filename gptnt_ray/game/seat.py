"""One role in one game: what it is sent each turn, what it answers, and how it can fail."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, computed_field, model_validator

from gptnt_ray.game.actions import KtaneGameplayInput, OutputKind
from gptnt_ray.game.observation import Observation

PlayerRole = Literal["defuser", "expert"]
PlayerKind = Literal["model", "script", "person"]
CommunicationStyle = Literal["async", "sync"]
ErrorAction = Literal["retry", "restart", "fail", "stop"]
"""What to try first: the call again, the game from its start, the other games, or nothing."""


class PlayerProtocol(BaseModel):
    """How one role is played: in turns or in real time, alone or in a team, and with which aids."""

    model_config = ConfigDict(frozen=True)

    role: PlayerRole
    communication_style: CommunicationStyle
    is_playing_alone: bool
    include_manual: bool
    receive_feedback_after_action: bool = False
    allow_magic_actions: bool = False
    allow_lottery_actions: bool = False

    @model_validator(mode="after")
    def check_expert_is_not_playing_alone(self) -> Self:
        if self.role == "expert" and self.is_playing_alone:
            raise ValueError("an expert cannot play alone.")
        return self

    @computed_field  # type: ignore[prop-decorator]
    @property
    def allow_message_output(self) -> bool:
        return not self.is_playing_alone

    @property
    def is_solo_player(self) -> bool:
        return self.is_playing_alone and self.role == "defuser"


@dataclass(frozen=True)
class Turn:
    """All that is new to a player since its last turn."""

    messages: tuple[str, ...] = ()
    observation: Observation | None = None
    action_feedback: str | None = None
    is_live: bool = False
    """Whether the bomb runs on in real time until the reply comes."""
    format_feedback: str | None = None
    notes: tuple[str, ...] = ()
    """What a user's parts have to tell the model. The seat adds these and `format_feedback`."""


@dataclass(frozen=True)
class Usage:
    """The tokens of a call, and their cost where it is known. Cached tokens are part of the input."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None


@dataclass(frozen=True)
class Reply:
    """A player's answer to a turn: a move, a message or a wait, with what it took to get it."""

    kind: OutputKind
    move: KtaneGameplayInput | None = None
    location: str | None = None
    message: str | None = None
    thoughts: str | None = None
    raw_output: str | None = None
    errors: tuple[str, ...] = ()
    usage: Usage = Usage()
    turns_dropped: int = 0
    model_seconds: float = 0
    waited_seconds: float = 0
    harness_seconds: float = 0
    calls_in_flight: int | None = None
    retries: int = 0


class SeatError(Exception):
    """A fault of a provider or of ours. It is never a move, and it leaves the seat as it was."""

    def __init__(
        self, message: str, action: ErrorAction, retry_after: float | None = None, is_rate_limit: bool = False
    ) -> None:
        super().__init__(message, action)
        self.message, self.action, self.retry_after, self.is_rate_limit = message, action, retry_after, is_rate_limit
        self.retries = 0

    def __str__(self) -> str:
        return self.message


class RetryPendingError(SeatError):
    """A call in a live turn has failed and will be made again. The caller stops the clock, and asks once more."""
