from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, computed_field, model_validator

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
