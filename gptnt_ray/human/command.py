"""What a person's page may ask for."""

from typing import Self

from pydantic import Field, model_validator

from gptnt_ray.config.validation import StrictModel
from gptnt_ray.game.actions import KtaneGameplayInput, OutputKind
from gptnt_ray.game.observation import ImageDimensions
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import PlayerProtocol, Reply

NO_COST = Usage(cost_usd=0)
_SPECIAL_MOVES: dict[str, OutputKind] = {"magic": "perform_magic", "lottery": "perform_lottery"}


class RefusedError(Exception):
    """A command that cannot be taken now. It costs no turn."""


class HumanCommand(StrictModel):
    """What a person does in one turn: a move, a message, or with neither a wait."""

    turn: int
    """The turn that the page was showing, so that a late click or a second tab cannot spend the next."""
    made_at: float | None = None
    """When it was made, by the seat's own clock."""
    move: KtaneGameplayInput | None = None
    message: str | None = Field(default=None, pattern=r"\S")

    @model_validator(mode="after")
    def _one_thing_a_turn(self) -> Self:
        if self.move and self.message:
            raise ValueError("a turn is a move or a message, and not both.")
        return self

    @property
    def kind(self) -> OutputKind:
        """The kind of command, as the tables name it."""
        if self.move is None:
            return "do_nothing" if self.message is None else "send_message"
        return _SPECIAL_MOVES.get(self.move.action, "interact_game")

    def reply(self, size: ImageDimensions, seconds: float) -> Reply:
        """Turn the command into a seat's reply, with its location in the pixels of a frame of this size."""
        location = None
        if self.move and (point := self.move.location):
            location = f"{int(point.x_pos * size.width)},{int(point.y_pos * size.height)}"
        return Reply(self.kind, self.move, location, self.message, usage=NO_COST, model_seconds=seconds)


def allowed_kinds(protocol: PlayerProtocol) -> list[OutputKind]:
    """List the kinds of command that a protocol allows."""
    is_defuser = protocol.role == "defuser"
    kinds: dict[OutputKind, bool] = {
        "do_nothing": protocol.communication_style == "sync",
        "send_message": protocol.allow_message_output,
        "interact_game": is_defuser,
        "perform_magic": is_defuser and protocol.allow_magic_actions,
        "perform_lottery": is_defuser and protocol.allow_lottery_actions,
    }
    return [kind for kind, is_allowed in kinds.items() if is_allowed]
