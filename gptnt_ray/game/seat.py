"""One role in one game: what it is sent each turn, and what it answers."""

from dataclasses import dataclass
from typing import Literal, Protocol, Self

from pydantic import BaseModel, ConfigDict, computed_field, model_validator

from gptnt_ray.game.inputs import KtaneGameplayInput
from gptnt_ray.game.observation import Observation
from gptnt_ray.game.state import Outcome

PlayerRole = Literal["defuser", "expert"]
CommunicationStyle = Literal["async", "sync"]


class PlayerProtocol(BaseModel):
    """The terms on which one role is played."""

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


OutputKind = Literal["do_nothing", "send_message", "interact_game", "perform_magic", "perform_lottery"]
ErrorAction = Literal["retry", "replay", "fail", "stop"]


@dataclass(frozen=True)
class Turn:
    messages: tuple[str, ...] = ()
    observation: Observation | None = None
    action_feedback: str | None = None


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None


@dataclass(frozen=True)
class Reply:
    kind: OutputKind
    move: KtaneGameplayInput | None = None
    location: str | None = None
    message: str | None = None
    thoughts: str | None = None
    raw_output: str | None = None
    errors: tuple[str, ...] = ()
    usage: Usage = Usage()
    model_seconds: float = 0
    turns_dropped: int = 0
    waited_seconds: float = 0
    calls_in_flight: int | None = None


class SeatError(Exception):
    """A provider or the harness failed. It is never a move, and it leaves the seat as it was.

    The remedy is the first thing worth trying: the call again, the game again, the other games
    without this one, or nothing until the user has mended something.
    """

    def __init__(
        self, message: str, remedy: ErrorAction, retry_after: float | None = None, is_rate_limit: bool = False
    ) -> None:
        super().__init__(message, remedy, retry_after, is_rate_limit)
        self.is_rate_limit = is_rate_limit
        self.message = message
        self.remedy = remedy
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.message


class Seat(Protocol):
    async def take_turn(self, turn: Turn) -> Reply: ...

    async def reflect(self, outcome: Outcome) -> Reply: ...
