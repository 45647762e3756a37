"""From a command to a move. A place that is not on screen costs the turn, and keeps the reply's other flags."""

from collections.abc import Mapping

from gptnt_ray.game.inputs import KtaneGameplayInput, RelativeCoordinate
from gptnt_ray.game.outputs import AIResponseErrorType as Flag
from gptnt_ray.game.outputs import (
    DoNothingAction,
    InteractGameAction,
    PixelLocation,
    PlayerOutputType,
    ScaledLocation,
    SendMessageAction,
)
from gptnt_ray.players.capabilities import PlayerCapabilities


class OffScreenError(Exception):
    def __init__(self, flag: Flag) -> None:
        super().__init__(flag)
        self.flag = flag


def move_for(
    output: PlayerOutputType, marks: Mapping[str, RelativeCoordinate], capabilities: PlayerCapabilities
) -> KtaneGameplayInput | None:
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
    """What the player aimed at, in its own terms."""
    if not isinstance(output, InteractGameAction) or output.location is None:
        return None
    return output.location if isinstance(output.location, str) else f"{output.location.x},{output.location.y}"
