"""One role in one game: what it is sent each turn, what it answers, and how it can fail."""

from dataclasses import dataclass, field
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, computed_field, model_validator

from gptnt_ray.game.actions import KtaneGameplayInput, OutputKind
from gptnt_ray.game.observation import Observation
from gptnt_ray.game.record import TurnRecord, Usage

PlayerRole = Literal["defuser", "expert"]
PlayerKind = Literal["model", "script", "person"]
CommunicationStyle = Literal["async", "sync"]
ErrorAction = Literal["retry", "resume", "restart", "pause", "fail", "stop"]
"""What to try first: the call again, the game from its last turn or its start, a later run, other games, or nothing."""
PauseCause = Literal["slow", "failed", "limited", "away", "run"]
"""Why a person's game stands still: their partner is slow, has failed, is limited or away, or the run is at fault."""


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
    step: int = 0
    record: TurnRecord | None = None
    """What was done of this turn before a pause. None of that is done anew."""
    pause: PauseCause | None = None
    """For a person in real time: why the clock is held, if it is."""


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
    usage: Usage = field(default_factory=Usage)
    turns_dropped: int = 0
    model_seconds: float = 0
    waited_seconds: float = 0
    harness_seconds: float = 0
    calls_in_flight: int | None = None
    served_model: str | None = None
    retries: int = 0
    hit: str | None = None
    """What its click hit, if it has been made before."""
    record: TurnRecord | None = None


class SeatError(Exception):
    """A fault of a provider or of ours. It is never a move, and it leaves the seat as it was."""

    def __init__(
        self, message: str, action: ErrorAction, retry_after: float | None = None, is_rate_limit: bool = False
    ) -> None:
        super().__init__(message, action)
        self.message, self.action, self.retry_after, self.is_rate_limit = message, action, retry_after, is_rate_limit
        self.retries = 0
        self.record: TurnRecord | None = None
        """What had been done of the turn."""

    def __str__(self) -> str:
        return self.message


class SeatLostError(SeatError):
    """The process that held a seat has gone, and the seat's history with it."""


class RetryPendingError(SeatError):
    """A call in a live turn has failed and will be made again. The caller stops the clock, and asks once more."""
