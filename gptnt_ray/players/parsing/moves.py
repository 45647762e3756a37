"""From a command to a move in the game, and back."""

from collections.abc import Mapping
from math import dist
from typing import Any

from gptnt_ray.game.actions import AIResponseErrorType as Flag
from gptnt_ray.game.actions import (
    DoNothingAction,
    GameActionType,
    InteractGameAction,
    KtaneGameplayInput,
    LotteryGameAction,
    MagicGameAction,
    PixelLocation,
    PlayerOutputType,
    RelativeCoordinate,
    ScaledLocation,
    SendMessageAction,
)
from gptnt_ray.game.seat import Reply, Turn
from gptnt_ray.players.capabilities import PlayerCapabilities

Marks = Mapping[str, RelativeCoordinate]


class OffScreenError(Exception):
    """A command aims at a place that is not in the picture. That costs the turn."""

    def __init__(self, flag: Flag) -> None:
        super().__init__(flag)
        self.flag = flag


def marks_of(turn: Turn) -> Marks:
    """Give where each letter in a turn's picture points."""
    return turn.observation.marks if turn.observation else {}


def move_for(output: PlayerOutputType, marks: Marks, capabilities: PlayerCapabilities) -> KtaneGameplayInput | None:
    """Turn a command into a move, or None if it is none. Raises OffScreenError."""
    if isinstance(output, DoNothingAction | SendMessageAction):
        return None
    point = None
    match getattr(output, "location", None):
        case str(letter):
            if letter not in marks:
                raise OffScreenError(Flag.invalid_som_location)
            point = marks[letter]
        case PixelLocation(x=x, y=y):
            size = capabilities.image_dimensions
            if x >= size.width or y >= size.height:
                raise OffScreenError(Flag.out_of_bounds_coordinate)
            # The middle of the pixel, so that rounding cannot move the click into its neighbour.
            point = RelativeCoordinate(x_pos=(x + 0.5) / size.width, y_pos=(y + 0.5) / size.height)
        case ScaledLocation(x=x, y=y):
            scale = capabilities.normalised_coordinate_scale
            if max(x, y) > scale:
                raise OffScreenError(Flag.out_of_bounds_coordinate)
            point = RelativeCoordinate(x_pos=x / scale, y_pos=y / scale)
    return KtaneGameplayInput(action=output.action, location=point)


def named_location(output: PlayerOutputType) -> str | None:
    """Give what the player aimed at, in its own terms."""
    if not isinstance(output, InteractGameAction) or output.location is None:
        return None
    return output.location if isinstance(output.location, str) else f"{output.location.x},{output.location.y}"


def reworded(reply: Reply, marks: Marks, capabilities: PlayerCapabilities) -> str:
    """Write another player's turn as this one would have had to, so that its history sets no bad example."""
    command = command_of(reply, marks, capabilities)
    if capabilities.thinking_method != "thinking-out-loud":
        return command.text_part_dump()
    thoughts = reply.thoughts if named_location(command) == reply.location else None  # they may name the place
    return f"<thought>{thoughts or '...'}</thought><action>{command.text_part_dump()}</action>"


def command_of(reply: Reply, marks: Marks, capabilities: PlayerCapabilities) -> PlayerOutputType:
    """Give the command with which this player would have made the same move."""
    if reply.move is None:
        return DoNothingAction() if reply.message is None else SendMessageAction(message=reply.message)
    action, point = reply.move.action, reply.move.location
    if not isinstance(action, GameActionType):
        return MagicGameAction() if action == "magic" else LotteryGameAction()
    location = _location(point, marks, capabilities) if point else None
    if action.needs_location and location is None:  # a click with nothing in view to click
        return DoNothingAction()
    return InteractGameAction[Any](action=action, location=location)


def _location(point: RelativeCoordinate, marks: Marks, capabilities: PlayerCapabilities) -> str | dict[str, int] | None:
    x, y = point.x_pos, point.y_pos
    if capabilities.interaction_location_method == "set-of-marks":
        return min(marks, key=lambda letter: dist((x, y), (marks[letter].x_pos, marks[letter].y_pos)), default=None)
    if scale := capabilities.coordinate_scale:
        return {"x": round(x * scale), "y": round(y * scale)}
    size = capabilities.image_dimensions
    return {"x": min(int(x * size.width), size.width - 1), "y": min(int(y * size.height), size.height - 1)}
