"""What a player can answer, what a game can be told to do, and the ways in which an answer can be faulty."""

import json
from enum import StrEnum, auto
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, field_validator, model_validator

OutputKind = Literal["do_nothing", "send_message", "interact_game", "perform_magic", "perform_lottery"]


class GameActionType(StrEnum):
    """The ways to turn, zoom and press the bomb. The values are the mod's names."""

    rotate_left = "left"
    rotate_right = "right"
    flip = "flip"
    roll_up = "up"
    roll_down = "down"
    zoom_out = "out"
    click_release = "click"
    hold = "hold"
    release = "release"

    @property
    def needs_location(self) -> bool:
        """Whether it is aimed at a place."""
        return self in (GameActionType.click_release, GameActionType.hold)


class RelativeCoordinate(BaseModel):
    """A point of the frame, as fractions from its top left corner."""

    model_config = ConfigDict(frozen=True)

    x_pos: float = Field(ge=0, le=1)
    y_pos: float = Field(ge=0, le=1)


class KtaneGameplayInput(BaseModel):
    """One move as the game receives it: an action and, for a press, where it lands."""

    model_config = ConfigDict(frozen=True)

    action: GameActionType | Literal["magic", "lottery"]
    location: RelativeCoordinate | None = None

    @model_validator(mode="after")
    def _check_location(self) -> Self:
        if isinstance(self.action, GameActionType) and self.action.needs_location and self.location is None:
            raise ValueError(f"{self.action} needs a location.")
        return self


class AIResponseErrorType(StrEnum):
    """The ways in which a model's reply can be faulty."""

    reasoning_absent = auto()
    action_not_present = auto()
    action_placed_before_reasoning = auto()
    content_after_action_complete = auto()
    multiple_actions_present = auto()
    reasoning_split_across_blocks = auto()
    reasoning_mixed_with_untagged_text = auto()
    malformed_tag_structure = auto()
    action_parsing_failed = auto()
    invalid_som_location = auto()
    out_of_bounds_coordinate = auto()
    max_output_tokens_exceeded = auto()
    server_error = auto()
    guardrail_violation = auto()
    unknown = auto()


SingleAlphabetLetter = Annotated[str, Field(pattern="^[A-Za-z]$"), AfterValidator(str.upper)]


class PixelLocation(BaseModel):
    """A point in pixels from the top left corner of the picture."""

    x: NonNegativeInt
    y: NonNegativeInt


class ScaledLocation(BaseModel):
    """A point from the top left corner of the picture, on a scale that is the same for both axes."""

    x: NonNegativeInt
    y: NonNegativeInt


LocationT = TypeVar("LocationT")


class _Output(BaseModel):
    kind: ClassVar[OutputKind]

    def text_part_dump(self) -> str:
        """Write the output as a player would."""
        data = self.model_dump(mode="json", exclude_none=True)
        return json.dumps({"result": {"kind": self.kind, "data": data}}, ensure_ascii=False)


class DoNothingAction(_Output):
    """The command to let the turn pass."""

    kind = "do_nothing"


class SendMessageAction(_Output):
    """The command to send a message to the other player."""

    kind = "send_message"

    message: str


class InteractGameAction(_Output, Generic[LocationT]):
    """The command to turn, zoom or press the bomb. Only a press keeps its location."""

    kind = "interact_game"

    action: GameActionType
    location: LocationT | None = None

    @field_validator("action", mode="before")
    @classmethod
    def _accept_names(cls, value: Any) -> Any:
        return GameActionType.__members__.get(value, value) if isinstance(value, str) else value

    @field_validator("location", mode="before")
    @classmethod
    def _empty_is_absent(cls, value: Any) -> Any:
        return value or None

    @model_validator(mode="after")
    def _check_location(self) -> Self:
        if not self.action.needs_location:
            self.location = None
        elif self.location is None:
            raise ValueError(f"{self.action} needs a location.")
        return self


class MagicGameAction(_Output):
    """The command that makes one correct move for the player."""

    kind = "perform_magic"

    action: Literal["magic"] = "magic"


class LotteryGameAction(_Output):
    """The command that makes one random move for the player."""

    kind = "perform_lottery"

    action: Literal["lottery"] = "lottery"


PlayerOutputType = DoNothingAction | SendMessageAction | InteractGameAction[Any] | MagicGameAction | LotteryGameAction
