"""What a game can be told to do."""

from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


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
