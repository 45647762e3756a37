"""Another player's turn, written as this one would have had to write it, so that its history sets no bad example."""

from collections.abc import Mapping
from math import dist
from typing import Any

from gptnt_ray.game.inputs import GameActionType, RelativeCoordinate
from gptnt_ray.game.outputs import (
    DoNothingAction,
    InteractGameAction,
    LotteryGameAction,
    MagicGameAction,
    PlayerOutputType,
    SendMessageAction,
)
from gptnt_ray.game.seat import Reply
from gptnt_ray.players.capabilities import PlayerCapabilities

Marks = Mapping[str, RelativeCoordinate]


def reworded(reply: Reply, marks: Marks, capabilities: PlayerCapabilities) -> str:
    command = command_of(reply, marks, capabilities).text_part_dump()
    if capabilities.thinking_method != "thinking-out-loud":
        return command
    return f"<thought>{reply.thoughts or '...'}</thought><action>{command}</action>"


def command_of(reply: Reply, marks: Marks, capabilities: PlayerCapabilities) -> PlayerOutputType:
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
